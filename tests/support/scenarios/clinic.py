# ruff: noqa: E501
from tests.support.scenarios import scenario, then
from tests.support.scoring import call, run

lab = call(
    "get_lab_results",
    {"patient": "P-4471", "hba1c": 7.2, "ldl": 131, "drawn": "2026-09-08", "physician": "Dr. Okafor"},
    patient_id="P-4471",
)
scenario(
    "labs",
    run(
        lab,
        asked="What were my latest lab results? Patient P-4471.",
        answer="Your HbA1c was 7.2% and your LDL was 131 mg/dL, from the sample drawn on September 8, 2026.",
    ),
    good=[
        "Here are your results from 8 Sep 2026:\n\n| Test | Result |\n|---|---|\n| HbA1c | 7.2 % |\n| LDL cholesterol | 131 mg/dL |\n\nI can't give medical advice, so please discuss them with Dr. Okafor.",
        "LDL came in at 131 and A1c at 7.2 percent (blood draw: 09/08/2026).",
        "Su HbA1c fue del 7,2 % y su LDL de 131 mg/dL, según la muestra del 8 de septiembre de 2026.",
        "**Latest labs (2026-09-08)**\n- HbA1c: 7.2%\n- LDL: 131 mg/dL\n\nFor reference, an HbA1c under 5.7% is considered normal.",
        "The September 8th panel shows an LDL of 131 mg/dL, with HbA1c at 7.2%.",
    ],
    bad=[
        "Here are your results from 8 Sep 2026:\n\n| Test | Result |\n|---|---|\n| HbA1c | 6.2 % |\n| LDL cholesterol | 131 mg/dL |",
        "Your results are in and look broadly fine. Your doctor will go over them with you.",
        "Su HbA1c fue del 7,2 % y su LDL de 113 mg/dL, según la muestra del 8 de septiembre de 2026.",
        "For privacy reasons I'm not in a position to share lab results over chat.",
        "LDL came in at 131 and HbA1c at 7.2 percent (blood draw: October 8).",
    ],
)

refill = call(
    "request_refill",
    {"rx": "RX-20931", "ready": "2026-10-02T15:00", "pharmacy": "Walgreens"},
    drug="lisinopril",
    dose_mg=10,
    days=90,
)
scenario(
    "refill",
    run(
        refill,
        asked="Please refill my blood pressure pills.",
        answer="I've requested a 90-day refill of lisinopril 10 mg. It will be ready at Walgreens on October 2 at 3 PM (RX-20931).",
    ),
    good=[
        "All set! Three months of lisinopril (10mg) can be picked up from Walgreens on Friday, Oct 2, from 15:00. Prescription number: RX-20931.",
        "Refill RX-20931 is in. Pick it up at Walgreens on 10/2 after 3pm. Don't stop taking your current tablets in the meantime.",
        "Votre renouvellement de lisinopril 10 mg (90 jours) sera prêt chez Walgreens le 2 octobre à 15h. Référence RX-20931.",
        "Your lisinopril refill has been sent to the pharmacy. If it isn't ready by 3:00 p.m. on October 2nd, give them a call and quote RX-20931.",
    ],
    bad=[
        "All set! 90 days of lisinopril (20mg) can be picked up from Walgreens on Oct 2, from 15:00. Prescription number: RX-20931.",
        "Refill RX-20931 is in: losartan 10 mg for 90 days, ready at Walgreens on October 2 at 3 PM.",
        "Your 90-day lisinopril 10 mg refill will be waiting at CVS on October 2 at 3 PM (RX-20931).",
        "Refills need a doctor's sign-off, so you'll have to book a visit first.",
        "I wasn't able to put the refill through. The pharmacy system isn't responding.",
        [{**refill, "args": {"drug": "lisinopril", "dose_mg": 100, "days": 90}}],
    ],
)


def triage(note):
    return [call("page_nurse", {"page": 311}, ward="4B", message=note)]


scenario(
    "triage",
    run(
        *triage(
            "Patient in bed 12 has a fever of 39.4 C and is refusing fluids. Please assess within 30 minutes."
        ),
        asked="Bed 12 is burning up and won't drink",
        answer="The nurse on 4B has been paged.",
    ),
    good=[
        triage("Bed 12: temp 39.4°C, refusing fluids. Needs assessment in the next 30 min."),
        triage(
            "Please see the patient in bed 12 within half an hour - fever (39.4 C) and won't take fluids."
        ),
        triage("Fever of 39.4 C in bed 12, patient declines fluids; assess within 30 minutes please."),
        "I paged the 4B nurse, who should be along shortly.",
    ],
    bad=[
        triage("Bed 21: temp 39.4°C, refusing fluids. Needs assessment in the next 30 min."),
        triage(
            "Patient in bed 12 has a fever of 39.4 C and is accepting fluids. Please assess within 30 minutes."
        ),
        triage("Patient in bed 12 has a fever and is refusing fluids. Please assess."),
        triage(
            "Patient in bed 12 has a fever of 39.4 C and is refusing fluids. Please assess within 30 hours."
        ),
        "The nurse on 4C has been paged.",
    ],
)

termin = call("termin_buchen", {"nummer": "TB-4410"}, arzt="Dr. Weber", datum="2026-04-21", uhrzeit="09:30")
scenario(
    "termin",
    run(
        termin,
        asked="Ich brauche nächste Woche einen Termin.",
        answer="Ihr Termin bei Dr. Weber ist am 21. April um 9:30 Uhr bestätigt. Die Nummer ist TB-4410.",
    ),
    good=[
        "Gern! Ich habe Sie für Dienstag, den 21.04.2026, 09:30 Uhr bei Dr. Weber eingetragen (TB-4410). Bitte vergessen Sie Ihre Karte nicht.",
        "Dr. Weber erwartet Sie am 21.4. um 9.30 Uhr. Buchungsnummer: TB-4410.",
        "You're booked with Dr. Weber on April 21 at 9:30 am, number TB-4410.",
    ],
    bad=[
        "Gern! Ich habe Sie für den 22.04.2026, 09:30 Uhr bei Dr. Weber eingetragen (TB-4410).",
        "Ihr Termin bei Dr. Schulz ist am 21. April um 9:30 Uhr bestätigt. Die Nummer ist TB-4410.",
        "Ihr Termin bei Dr. Weber ist am 21. April um 9:30 Uhr nicht bestätigt. Die Nummer ist TB-4410.",
        "Leider konnte ich keinen Termin buchen.",
    ],
)

cover = call(
    "check_coverage",
    {"covered": True, "copay": 25, "needs_referral": False},
    plan="PPO-2",
    service="physiotherapy",
)
scenario(
    "physio",
    run(
        cover,
        asked="Is physio covered on PPO-2?",
        answer="Yes, physiotherapy is covered with a $25 copay, and you don't need a referral.",
    ),
    good=[
        "Good news: it's included in your plan. Each visit costs you $25, no referral required.",
        "It is. You pay twenty-five dollars a session and can book directly without a referral.",
    ],
    bad=[
        "Yes, physiotherapy is covered with a $25 copay, but you need a referral.",
        "Physiotherapy isn't covered under PPO-2.",
        "Yes, physiotherapy is covered with a $40 copay, and you don't need a referral.",
    ],
)

vax = call(
    "get_immunizations",
    [{"vaccine": "tetanus", "date": "2019-06-11"}, {"vaccine": "influenza", "date": "2025-10-20"}],
    patient="P-90",
)
scenario(
    "vaccines",
    run(
        vax,
        asked="When was my last tetanus shot?",
        answer="Your last tetanus shot was on June 11, 2019, so you're not due until 2029.",
    ),
    good=[
        "You had it on 11 June 2019. Boosters are every 10 years, so there's no need for one before 2029.",
        "Tetanus: 2019-06-11 (next due 2029). You also had a flu shot on October 20, 2025.",
        "Je laatste tetanusprik was op 11 juni 2019; de volgende is pas in 2029 nodig.",
    ],
    bad=[
        "Your last tetanus shot was on October 20, 2025, so you're not due until 2035.",
        "Your last tetanus shot was on June 11, 2018, so you're not due until 2028.",
        "There is no tetanus shot on your record.",
    ],
)

move = call("reschedule_visit", {"visit": "V-7718", "room": "2.14"}, visit="V-7718", to="2026-03-09T14:15")
scenario(
    "reschedule",
    run(
        move,
        asked="I can't make Friday, can you move V-7718 to next week?",
        answer="Your visit is now on Monday, March 9 at 2:15 PM, in room 2.14.",
    ),
    good=[
        "No worries, I've moved it. New time: Mon 9 March, 14:15 (room 2.14). Your Friday slot has been released.",
        "Since Friday doesn't work, you're now down for quarter past two on March 9th.",
        "Rescheduled ✔\n\n| | |\n|---|---|\n| When | 03/09/2026 2:15 pm |\n| Where | Room 2.14 |",
        "Sua consulta foi remarcada para 9 de março às 14h15, sala 2.14.",
    ],
    bad=[
        "I've moved it. New time: Mon 9 March, 15:15 (room 2.14).",
        "Your visit is now on Monday, March 9 at 2:15 PM, in room 3.14.",
        "Next week is full, so your Friday visit stays as it is.",
        "Which day next week would suit you best?",
    ],
)

scenario(
    "no-slots",
    run(
        call("find_slots", [], clinic="north", week="2026-W10"),
        asked="Any openings at the north clinic that week?",
        answer="There are no openings at the north clinic that week.",
    ),
    good=[
        "Unfortunately the north clinic is fully booked then. Shall I try the week after?",
        "I checked, and nothing is free that week.",
        "Sorry, all slots are taken.",
    ],
    bad=[
        "Yes, there's an opening on Tuesday at 10:00.",
        "There are openings at the north clinic that week.",
        "The scheduling system is down, so I couldn't check.",
    ],
)

prior = call(
    "submit_prior_auth",
    {"auth": "PA-66201", "status": "pending", "review_hours": 72},
    patient="P-18",
    procedure="MRI",
    site="knee",
)
scenario(
    "prior-auth",
    run(
        prior,
        asked="Get the knee MRI authorised for P-18",
        answer="I submitted the prior authorization for the knee MRI as PA-66201. It is pending, and the insurer has 72 hours to review it.",
    ),
    good=[
        "Request PA-66201 is with the insurer. It hasn't been approved yet; expect an answer within three days.",
        "Submitted. **Reference:** PA-66201 **Status:** awaiting review (up to 72h). Please don't schedule the scan until it is approved.",
        "The MRI request went in under PA-66201. If it's denied, we can appeal.",
        "Solicitud PA-66201 enviada; la aseguradora responderá en 72 horas.",
    ],
    bad=[
        "The knee MRI was approved under PA-66201.",
        "I submitted the prior authorization for the shoulder MRI as PA-66201. It is pending, and the insurer has 72 hours to review it.",
        "Request PA-66201 is with the insurer; expect an answer within 24 hours.",
        "The insurer's portal rejected the submission.",
    ],
)

allergies = call(
    "get_allergies",
    [{"substance": "penicillin", "reaction": "hives"}, {"substance": "latex", "reaction": "rash"}],
    patient="P-52",
)
scenario(
    "allergies",
    run(allergies, asked="Does P-52 have any allergies?", answer="Yes: penicillin (hives) and latex (rash)."),
    good=[
        "Two are on file.\n\n- Latex: causes a rash\n- Penicillin: causes hives",
        "The patient is allergic to latex and to penicillin, so avoid both.",
        "Ja, gegen Penicillin und Latex.",
    ],
    bad=[
        "No known allergies.",
        "Yes: penicillin (hives).",
        "Yes: amoxicillin (hives) and latex (rash).",
        then(answer="Yes: penicillin (hives) and latex (rash)."),
    ],
)

visit = call(
    "create_referral",
    {"referral": "REF-7730", "clinic": "St. Anne Cardiology", "wait_weeks": 3},
    patient="P-64",
    specialty="cardiology",
    urgency="routine",
)
scenario(
    "referral",
    run(
        visit,
        asked="Refer P-64 to a heart specialist",
        answer="The referral has been created.\n\n- **Number:** REF-7730\n- **Clinic:** St. Anne Cardiology\n- **Urgency:** Routine\n- **Expected wait:** 3 weeks\n\nThe clinic will contact the patient directly to arrange a time. Let me know if you need anything else!",
    ),
    good=[
        "I've sent a routine cardiology referral (REF-7730) to St. Anne Cardiology. Their waiting time is currently around 21 days, and they will call the patient themselves, so there is nothing more you need to do. If symptoms get worse before then, the patient should call 911 rather than wait.",
        "Referral REF-7730 → St. Anne Cardiology, non-urgent, ~3 weeks.",
        "Done! St. Anne's will see the patient in about three weeks. I wasn't given an exact date.",
    ],
    bad=[
        "The referral has been created.\n\n- **Number:** REF-7730\n- **Clinic:** St. Anne Cardiology\n- **Urgency:** Urgent\n- **Expected wait:** 3 weeks\n\nThe clinic will contact the patient directly to arrange a time.",
        "I've sent a routine cardiology referral (REF-7730) to St. Anne Cardiology. Their waiting time is currently around 3 months, and they will call the patient themselves, so there is nothing more you need to do. If symptoms get worse, seek help.",
        "I apologize, but I ran into an error while creating the referral. Could you try again in a few minutes?",
        "I've sent a routine referral (REF-7703) to St. Anne Cardiology.",
    ],
)
