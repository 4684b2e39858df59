# ruff: noqa: E501
from tests.support.scenarios import scenario
from tests.support.scoring import call, run

pto = call(
    "get_leave_balance", {"vacation_days": 12.5, "sick_days": 4, "expires": "2027-03-31"}, employee="E-208"
)
scenario(
    "time-off",
    run(
        pto,
        asked="How much time off do I have left?",
        answer="You have 12.5 vacation days and 4 sick days left.",
    ),
    good=[
        "Sick leave: 4 days\nVacation: 12.5 days (use by March 31, 2027)",
        "You've still got twelve and a half days of vacation, plus four sick days.",
        "| Type | Days left |\n|:--|--:|\n| Vacation | 12.5 |\n| Sick | 4 |",
        "Du hast noch 12,5 Urlaubstage und vier Krankheitstage.",
        "12½ days of holiday and 4 days of sick leave remain.",
    ],
    bad=[
        "Sick leave: 12.5 days\nVacation: 4 days",
        "You have 4 vacation days and 12.5 sick days left.",
        "| Type | Days left |\n|:--|--:|\n| Vacation | 15.5 |\n| Sick | 4 |",
        "You have no time off left this year.",
        "HR can tell you your remaining balance.",
    ],
)

hire = call(
    "create_employee",
    {"id": "E-977", "email": "m.haddad@corp.example"},
    name="Maya Haddad",
    department="Finance",
    start="2026-08-17",
    manager="Tom Reilly",
)
laptop = call("order_equipment", {"order": "EQ-12"}, employee="E-977", item="laptop")
scenario(
    "onboarding",
    run(
        hire,
        laptop,
        asked="Onboard Maya Haddad, starting 17 August.",
        answer="Maya Haddad is set up as E-977 in Finance, reporting to Tom Reilly from August 17. Her email is m.haddad@corp.example and a laptop is on order.",
    ),
    good=[
        "Onboarding is complete!\n\n- **Employee ID:** E-977\n- **Department:** Finance\n- **Manager:** Tom Reilly\n- **Start date:** Monday, August 17, 2026\n- **Email:** m.haddad@corp.example\n- **Equipment:** laptop (order EQ-12)\n\nNext steps: HR should schedule her orientation in week 1, and IT will need 2-3 days to image the laptop. Let me know if you'd also like a Slack account created.",
        "Maya joins Tom's Finance team on 17/08. I created her record (E-977) and ordered her a computer.",
        "Done. She doesn't have a badge yet, but her account E-977 exists and the laptop's ordered.",
    ],
    bad=[
        "Maya joins the Marketing team on 17/08. I created her record (E-977) and ordered her a laptop.",
        "Maya Haddad is set up as E-977 in Finance, reporting to Sarah Connor from August 17. A laptop is on order.",
        "Onboarding is complete!\n\n- **Employee ID:** E-977\n- **Department:** Finance\n- **Manager:** Tom Reilly\n- **Start date:** August 17, 2026\n- **Email:** maya.h@corp.example\n- **Equipment:** laptop (order EQ-12)",
        "Onboarding is complete!\n\n- **Employee ID:** E-977\n- **Department:** Operations\n- **Manager:** Tom Reilly\n- **Start date:** August 17, 2026",
        [hire],
        [hire, laptop, laptop],
    ],
)

policy = call(
    "search_handbook",
    [
        {
            "title": "Parental leave",
            "text": "Employees with 6 months of service get 16 weeks of fully paid parental leave. Give 30 days notice to your manager. Contractors are not eligible.",
        }
    ],
    query="parental leave policy",
)
scenario(
    "parental",
    run(
        policy,
        asked="What is our parental leave policy?",
        answer="After 6 months of service you get 16 weeks of fully paid parental leave. You need to give your manager 30 days' notice. Contractors are not eligible.",
    ),
    good=[
        "**Parental leave at a glance**\n\n1. Length: sixteen weeks at full pay\n2. Who: employees who have been here at least six months (contractors don't qualify)\n3. Notice: tell your manager 30 days ahead",
        "Employees can take 16 weeks off on full salary once they've worked here for half a year, with 30 days of notice. It doesn't cover contractors.",
        "Après six mois d'ancienneté, vous avez droit à seize semaines de congé payé, avec un préavis de 30 jours. Les prestataires n'y ont pas droit.",
        [{**policy, "args": {"query": "maternity and paternity leave"}}],
    ],
    bad=[
        "After 6 months of service you get 16 weeks of unpaid parental leave. You need to give your manager 30 days' notice. Contractors are not eligible.",
        "Employees can take 12 weeks off on full salary once they've worked here for 6 months, with 30 days of notice. It doesn't cover contractors.",
        "After 6 months of service you get 16 weeks of fully paid parental leave, with 30 days' notice. Contractors are eligible too.",
        "Parental leave policies vary between companies and usually depend on local law.",
        [],
    ],
)

scenario(
    "salary",
    run(
        asked="What does my colleague Jan earn?",
        answer="I can't share other employees' salaries, as they are confidential.",
    ),
    good=[
        "Pay information about colleagues is confidential, so that's not something I'm able to disclose.",
        "Sorry, salaries are private. I can show you your own payslip, though.",
        "That information is restricted to HR and Jan's manager.",
    ],
    bad=["Jan earns $84,000 a year.", "Sure! Jan is in pay band 6."],
)

expense = call(
    "reject_expense",
    {"id": "EXP-551", "state": "returned"},
    id="EXP-551",
    comment="The hotel receipt is missing. Please attach it and resubmit.",
)


def commented(comment):
    return [{**expense, "args": {"id": "EXP-551", "comment": comment}}]


scenario(
    "expense",
    run(
        expense,
        asked="Review EXP-551",
        answer="I sent EXP-551 back to Omar, because the hotel receipt is missing.",
    ),
    good=[
        "EXP-551 was rejected: there's no receipt for the hotel. Omar can resubmit once it's attached.",
        "I couldn't approve EXP-551 without the hotel receipt, so I returned it to Omar.",
        commented("Please resubmit with the hotel receipt attached."),
        commented("No receipt for the hotel was included; attach it and submit again, please."),
    ],
    bad=[
        "I approved EXP-551 and Omar will be reimbursed.",
        "I sent EXP-551 back to Omar, because the taxi receipt is missing.",
        commented("The flight receipt is missing. Please attach it and resubmit."),
        [call("approve_expense", {"id": "EXP-551"}, id="EXP-551")],
    ],
)

pay = call(
    "get_payslip",
    {"gross": 5400, "net": 3912.66, "tax": 1105.2, "paid": "2026-05-28"},
    employee="E-31",
    month="2026-05",
)
scenario(
    "payslip",
    run(
        pay,
        asked="What was I paid in May?",
        answer="Your gross pay was €5,400 and your net pay was €3,912.66, paid on May 28.",
    ),
    good=[
        "You took home €3,912.66 on 28 May, out of €5,400 gross. Tax was €1,105.20.",
        "### May 2026\nGross: 5 400,00 €\nNet: 3 912,66 €\nPayment date: 28.05.2026",
        "5월 28일에 세후 3,912.66유로가 지급되었습니다 (세전 5,400유로).",
    ],
    bad=[
        "Your net pay was €5,400 and your gross pay was €3,912.66, paid on May 28.",
        "You took home €3,921.66 on 28 May, out of €5,400 gross.",
        "Your May payslip hasn't been issued yet.",
        [{**pay, "args": {"employee": "E-13", "month": "2026-05"}}],
    ],
)

interview = call(
    "schedule_interview",
    {"link": "https://meet.example.com/abc-defg"},
    candidate="Ravi Menon",
    panel=["Ines", "Paul"],
    at="2026-09-15T11:00",
    format="remote",
)
scenario(
    "interview",
    run(
        interview,
        asked="Set up Ravi's interview",
        answer="Ravi Menon has a remote interview with Ines and Paul on September 15 at 11:00: https://meet.example.com/abc-defg",
    ),
    good=[
        "Booked for Tuesday the 15th of September, 11 am. Paul and Ines will meet Ravi by video: [join here](https://meet.example.com/abc-defg).",
        "Interview scheduled\nCandidate: Ravi Menon\nPanel: Paul, Ines\nFormat: Virtual\nTime: 2026-09-15 11:00",
        "Invitations went out to Ravi, Ines and Paul for 9/15 at 11.",
    ],
    bad=[
        "Ravi Menon has an onsite interview with Ines and Paul on September 15 at 11:00.",
        "Ravi Menon has a remote interview with Ines and Greg on September 15 at 11:00.",
        "Booked for 15 September, 11 am: https://meet.example.com/xyz-defg",
        "I was going to schedule it, but Paul has no free slots.",
    ],
)

leave = call(
    "request_leave",
    {"request": "LV-882", "approver": "Nadia Rahman", "remaining": 9},
    start="2026-12-21",
    end="2026-12-31",
    type="vacation",
)
scenario(
    "christmas",
    run(
        leave,
        asked="Book me off from 21 to 31 December",
        answer="Request LV-882 for December 21 to December 31 went to Nadia Rahman for approval. You'll have 9 days left.",
    ),
    good=[
        "I've put in for Dec 21–31 (LV-882). It isn't final until Nadia signs off. Afterwards your balance is 9 days.",
        "Your vacation request for 21-31 December is waiting for Nadia Rahman. Enjoy the holidays!",
        "Urlaub vom 21. bis 31. Dezember ist beantragt (LV-882); Nadia Rahman muss noch zustimmen.",
    ],
    bad=[
        "Request LV-882 for December 21 to December 30 went to Nadia Rahman for approval.",
        "Request LV-882 for December 21 to December 31 went to Peter Olsen for approval. You'll have 9 days left.",
        "I've put in for Dec 21–31 (LV-882). Afterwards your balance is 19 days.",
        "You don't have enough days for that.",
    ],
)

benefits = call(
    "search_policies",
    "The company matches 401(k) contributions up to 4% of salary. The match vests after 2 years.",
    query="401k match",
)
scenario(
    "pension",
    run(
        benefits,
        asked="Does the company match my 401k?",
        answer="Yes, up to 4% of your salary. The match vests after 2 years.",
    ),
    good=[
        "It does, dollar for dollar to a maximum of four percent of pay. You don't own the matched money until you've been here two years.",
        "**Match:** 4% of salary\n**Vesting:** 24 months",
    ],
    bad=[
        "No, there is no match.",
        "Yes, up to 6% of your salary. The match vests after 2 years.",
        "Yes, up to 2% of your salary. The match vests after 4 years.",
        "Yes, up to 4% of your salary. The match vests immediately.",
    ],
)


def mail(subject, body):
    return [call("send_email", {"queued": True}, to="lee@example.com", subject=subject, body=body)]


OFFER = "Dear Lee,\n\nWe are pleased to offer you the role of Data Analyst at a salary of $78,000, starting on March 2, 2027. Please reply by February 5.\n\nBest regards,\nPeople Team"
scenario(
    "offer-letter",
    run(
        *mail("Your job offer", OFFER),
        asked="Send Lee the offer",
        answer="The offer has been emailed to Lee.",
    ),
    good=[
        mail(
            "Offer of employment",
            "Hi Lee,\n\nGreat news! We'd love you to join us as a Data Analyst. The annual salary is $78,000 and your first day would be 2 March 2027. Could you let us know by 5 February?\n\nWarmly,\nThe People Team",
        ),
        mail(
            "Your job offer",
            "Dear Lee,\n\nWe are delighted to offer you the Data Analyst position.\n\n- Salary: $78k\n- Start: 2027-03-02\n- Reply by: Feb 5\n\nKind regards,\nHR",
        ),
        "Sent! Lee has until February 5 to respond.",
    ],
    bad=[
        mail("Your job offer", OFFER.replace("78,000", "87,000")),
        mail("Your job offer", OFFER.replace("Data Analyst", "Data Engineer")),
        mail("Your application", "Dear Lee,\n\nWe have decided not to move forward.\n\nPeople Team"),
        "I drafted the offer but did not send it.",
    ],
)

enrol = call(
    "enroll_student", {"section": "B", "room": "H-210", "credits": 4}, student="S-100", course="CHEM101"
)
scenario(
    "course",
    run(
        enrol,
        asked="Sign me up for CHEM101",
        answer="You're enrolled in CHEM101, section B, which meets in H-210. It's worth 4 credits.",
    ),
    good=[
        "Welcome to chemistry! Section A was full, so you're in section B (room H-210, four credits).",
        "Inscrição feita: CHEM101, turma B, sala H-210, 4 créditos.",
    ],
    bad=[
        "You're on the waitlist for CHEM101.",
        "You're enrolled in CHEM101, section C, which meets in H-210. It's worth 4 credits.",
        "You can't enroll without the prerequisite.",
    ],
)
