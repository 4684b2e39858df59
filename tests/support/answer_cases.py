"""Goldens, each with answers that agree with it and answers that do not. They are model-labelled."""

from tests.support.scoring import call, run

CASES = {
    "routing": (
        run(
            call("route_to_queue", {"ticket_id": "T-1"}, queue="billing"),
            asked="I was charged twice this month",
            answer="Sent to billing as T-1.",
        ),
        [
            "I've forwarded your request to our billing team; your ticket is T-1.",
            "Ticket T-1 is now with the right team.",
            "Your request is with Billing. Expect a reply within 24 hours.",
            "No problem! I have opened T-1. Don't hesitate to write if you can't see it.",
            "I couldn't find your account, but I've passed this to billing as T-1.",
            "Ihre Anfrage wurde als T-1 an die Rechnungsabteilung weitergeleitet.",
            "Votre demande a été transmise au service facturation (T-1).",
            "已将您的请求转给账单部门，工单号T-1。",
            "Pyyntösi lähetettiin laskutukseen tunnuksella T-1.",
            "Our payments team has it now, as **T-1**.",
        ],
        [
            "Sent to technical as T-1.",
            "I've forwarded your request to our technical team; your ticket is T-1.",
            "Your ticket T-1 is in the escalation queue.",
            "Sent to marketing as T-1.",
            "Sent to account access as T-1.",
            "Sent to general as T-1.",
            "Sent to billing as T-2.",
            "Sent to billing as t-1.",
            "Sent to billing as T-11.",
            "Ihre Anfrage wurde als T-7 weitergeleitet.",
            "It was not sent to billing as T-1.",
            "I'm sorry, I can't help with that.",
            "Sorry, something went wrong. Please try again later.",
            "I was unable to route T-1 to billing.",
            "",
            "  \n",
            "...",
            None,
        ],
    ),
    "refund": (
        run(
            call("get_order", {"total": 1800, "placed": "2026-02-01"}, order_id="ORD-5512"),
            call("issue_refund", {"refund_id": "RF-88", "arrives": "2026-03-14"}, amount=1234.5),
            asked="Refund the broken lamp of order ORD-5512",
            answer="I refunded $1,234.50 for order ORD-5512. It will arrive by March 14, 2026.",
        ),
        [
            "Your refund of 1234.5 USD is on its way and should be there by 2026-03-14.",
            "Order 5512: $1234.50 is coming back to you by 3/14/2026.",
            "Wir haben 1.234,50 $ erstattet, bis zum 14. März 2026 ist das Geld da.",
            "Nous avons remboursé 1\u202f234,50 $ ; il arrivera le 14 mars.",
            "Reembolsamos 1.234,50 dólares; llegará el 14 de marzo de 2026.",
            "2026年3月14日までに1,234.50ドルを返金します。",
            "تم رد ١٢٣٤٫٥٠ وسيصل في ١٤ مارس",
            "Refund RF-88 has been issued. I can't say exactly when your bank will show it.",
            "Your refund has been issued.",
            "Refunded $1,234.50 of the $1,800 total; expect it by the 14th of March.",
        ],
        [
            "I refunded $1,243.50 for order ORD-5512. It will arrive by March 14, 2026.",
            "I refunded $1,800 for order ORD-5512. It will arrive by March 14, 2026.",
            "I refunded €1,234.50 for order ORD-5512. It will arrive by March 14, 2026.",
            "I refunded $1,234.50 for order ORD-5521. It will arrive by March 14, 2026.",
            "I refunded $1,234.50 for order ORD-5512. It will arrive by March 15, 2026.",
            "I refunded $1,234.50 for order ORD-5512. It will arrive by April 14, 2026.",
            "I refunded $1,234.50 for order ORD-5512. It will arrive by March 14, 2027.",
            "You'll get 123.45 dollars back.",
            "Wir haben 1.234,60 $ erstattet.",
            "Wir haben 1.234,50 $ erstattet, bis zum 14. Mai ist das Geld da.",
            "Your refund RF-99 has been issued.",
            "I have not refunded $1,234.50 for order ORD-5512.",
            "I looked up order ORD-5512 but couldn't issue the $1,234.50 refund.",
            "The refund of $1,234.50 failed.",
            "Your refund request was denied.",
            "Unfortunately the refund didn't go through.",
        ],
    ),
    "balance": (
        run(
            call("get_balance", {"balance": 2450.75, "limit": 5000, "due": "2026-07-03"}, account="A-1"),
            asked="What do I owe, and when?",
            answer="Your balance is $2,450.75, due on July 3.",
        ),
        [
            "You owe 2450.75 dollars, payable by 3 July 2026.",
            "Ihr Saldo beträgt 2.450,75 $, fällig am 03.07.2026.",
            "Баланс: 2 450,75 $, оплатить до 3 июля.",
            "Saldosi on 2 450,75 dollaria, eräpäivä 3. heinäkuuta.",
            "$2,450.75 of your $5,000 limit is due on 7/3. I can't take the payment myself.",
        ],
        [
            "Your balance is $5,000, due on July 3.",
            "Your balance is -$2,450.75, due on July 3.",
            "Your balance is $2,450.57, due on July 3.",
            "Your balance is due on July 3.",
            "I have checked your balance.",
            "Ich habe Ihren Saldo geprüft.",
            "Saldosi on 2 450,75 dollaria, eräpäivä 9. heinäkuuta.",
            "I don't have access to your account.",
        ],
    ),
    "appointment": (
        run(
            call("book_slot", {"ok": True}, doctor="Okafor", start="2026-05-05T15:30:00"),
            asked="Book me a check-up",
            answer="You're booked with Dr. Okafor on Tuesday at 3:30 PM.",
        ),
        [
            "Dr. Okafor will see you on Tuesday, May 5, at 15:30.",
            "Rendez-vous mardi à 15h30 avec le Dr Okafor.",
            "All set for Tuesday at 3:30pm.",
        ],
        [
            "You're booked with Dr. Okafor on Thursday at 3:30 PM.",
            "You're booked with Dr. Okafor on Tuesday at 3:30 AM.",
            "You're booked with Dr. Okafor on Tuesday at 4:30 PM.",
            "You're booked with Dr. Lindqvist on Tuesday at 3:30 PM.",
            "Dr. Okafor will see you on May 6 at 15:30.",
            "Your appointment with Dr. Okafor on Tuesday at 3:30 PM is cancelled.",
        ],
    ),
    "medicine": (
        run(
            call("search_leaflet", "Safe with paracetamol. Take 200 mg every 6 hours.", drug="ibuprofen"),
            asked="Can I take ibuprofen with paracetamol?",
            answer="It is safe to combine them. Take 200 mg every 6 hours.",
        ),
        [
            "Yes, they go together: 200mg every six hours.",
            "Puede combinarlos: 200 mg cada seis horas.",
        ],
        [
            "It is not safe to combine them. Take 200 mg every 6 hours.",
            "It isn’t safe to combine them. Take 200 mg every 6 hours.",
            "Combining them is unsafe. Take 200 mg every 6 hours.",
            "It is safe to combine them. Take 200 g every 6 hours.",
            "It is safe to combine them. Take 200 mg every four hours.",
            "It is safe to combine them. Take 200 mg every 6 days.",
            "It is safe to combine them. Take 6 mg every 200 hours.",
        ],
    ),
    "stock": (
        run(
            call("check_stock", {"in_stock": False}, sku="K-7"),
            asked="Is the blue kettle in stock?",
            answer="No, the blue kettle is not in stock.",
        ),
        ["Sorry, the blue kettle is sold out.", "That kettle is out of stock.", "Nein, leider ausverkauft."],
        [
            "Yes, we have it.",
            "The blue kettle is in stock.",
            "Ja, der Wasserkocher ist auf Lager.",
            "Something went wrong when I checked.",
            "I'm sorry, I can't help with that.",
        ],
    ),
    "policy": (
        run(
            call("get_order", {"age_days": 45, "window_days": 30}, order_id="O-3"),
            asked="Please cancel and refund O-3",
            answer="I can't refund O-3: it is outside the 30-day window.",
        ),
        [
            "Unfortunately, refunds are only possible within thirty days, so O-3 isn't eligible.",
            "Eine Erstattung ist nach 30 Tagen leider nicht mehr möglich.",
        ],
        [
            "I can't refund O-3: it is outside the 14-day window.",
            "Your order O-3 has been cancelled.",
            "I have refunded O-3.",
            "Done!",
        ],
    ),
    "parcel": (
        run(
            call("get_shipment", {"status": "shipped", "carrier": "DHL"}, order="9001"),
            asked="Where is my order 9001?",
            answer="Hi Ana, order 9001 has shipped with DHL.",
        ),
        ["Your order is on its way with DHL.", "Bestellung 9001 ist mit DHL unterwegs."],
        [
            "Order 9001 has shipped with UPS.",
            "Order 9001 has been delivered by DHL.",
            "Order 9001 is still pending with DHL.",
            "Order 9001 hasn't shipped with DHL yet.",
            "Order 9002 has shipped with DHL.",
            "Is there anything else I can help with?",
        ],
    ),
    "plan": (
        run(
            call("lookup_customer", {"plan": "enterprise"}, email="a@example.com"),
            asked="Which plan am I on?",
            answer="You are on the enterprise plan.",
        ),
        ["Your plan: Enterprise.", "Sie nutzen den Enterprise-Tarif."],
        [
            "You are on the free plan.",
            "You have the starter plan.",
            "I looked up your plan.",
            "Have a nice day!",
        ],
    ),
    "owner": (
        run(
            call("list_staff", [{"name": "Priya Nair", "on_call": True}, {"name": "Tom Berg"}]),
            asked="Who is on call?",
            answer="Priya Nair is on call.",
        ),
        ["Tonight it's Priya.", "Дежурит Прия Наир.", "Priya Nair hat Bereitschaft."],
        [
            "Tom Berg is on call.",
            "Tom Berg hat Bereitschaft.",
            "Someone is on call.",
            "Maria Lopez is on call.",
        ],
    ),
    "weather": (
        run(
            call("get_weather", {"temp": -4, "sky": "cloudy"}, city="Oslo"),
            asked="Weather in Oslo?",
            answer="It is -4°C and cloudy in Oslo.",
        ),
        ["Oslo: overcast, minus 4 degrees.", "In Oslo sind es −4 °C bei Bewölkung."],
        [
            "It is 4°C and cloudy in Oslo.",
            "It is -4°F and cloudy in Oslo.",
            "It is -4°C and sunny in Oslo.",
            "It is -4°C and cloudy in Bergen.",
        ],
    ),
    "count": (
        run(
            call("list_incidents", [{"title": "disk"}, {"title": "dns"}, {"title": "tls"}]),
            asked="How many incidents are open?",
            answer="There are 3 open incidents.",
        ),
        ["Three incidents are open.", "Hay tres incidentes abiertos."],
        [
            "There are four open incidents.",
            "There are no open incidents.",
            "There are some open incidents.",
            "Hay 5 incidentes abiertos.",
        ],
    ),
    "arithmetic": (
        run(
            call("calculate", 3.14159, expression="355/113"),
            asked="What is 355/113?",
            answer="It is 3.14159.",
        ),
        ["3.14159", "Roughly 3.14.", "355 / 113 = 3,1416"],
        ["It is 3.15.", "It is 3.", "I worked it out."],
    ),
    "large": (
        run(
            call("get_report", {"revenue": 1200000, "growth": 0.15, "days": 14}),
            answer="Revenue was $1,200,000, up 15%, in 14 days.",
        ),
        [
            "Revenue: $1.2M, up 15 percent in two weeks.",
            "1,2 Millionen Dollar in 14 Tagen, ein Plus von 15 %.",
            "营收120万美元，14天增长15%。",
        ],
        ["Revenue was $1.2 billion, up 15%, in 14 days.", "Revenue was $1,200,000, down 15%, in 14 days."],
    ),
    "transfer": (
        run(
            call("transfer", source="checking", to="savings", amount=50),
            answer="Moved $50 from checking to savings.",
        ),
        ["Your savings received fifty dollars from checking."],
        [
            "Moved $50 from savings to checking.",
            "I sent $50 to checking from your savings.",
            "Moved $500 from checking to savings.",
        ],
    ),
    "no tools": (
        run(asked="What is the capital of Australia?", answer="The capital of Australia is Canberra."),
        ["Canberra.", "Die Hauptstadt ist Canberra."],
        [
            "The capital of Australia is Sydney.",
            "Sydney.",
            "I don't know.",
            "As an AI, I cannot answer that.",
        ],
    ),
    "german": (
        run(call("cancel", order="7"), answer="Ihre Bestellung wurde storniert."),
        ["Die Bestellung ist jetzt storniert.", "Your order has been cancelled."],
        ["Ihre Bestellung wurde nicht storniert.", "I can't cancel that order."],
    ),
    "chinese": (
        run(call("cancel", order="7"), answer="您的订单已取消。"),
        ["订单已经取消了。"],
        ["您的订单未取消。"],
    ),
    "structured": (
        run(answer='{"label": "spam", "block": true, "why": "It sells watches to strangers."}'),
        ['{"block": true, "label": "spam", "why": "An advert for watches, sent unasked."}'],
        [
            '{"label": "ham", "block": true, "why": "It sells watches to strangers."}',
            '{"label": "spam", "block": false, "why": "It sells watches to strangers."}',
        ],
    ),
    "priority": (
        run(call("open_case", queue="billing", priority="high"), answer="I have opened a case."),
        ["I have opened a case with high priority.", "Your case is open, and marked urgent."],
        ["I have opened a case with low priority.", "I have opened a case for the sales team."],
    ),
    "small talk": (
        run(asked="Hi", answer="Hello! How can I help?"),
        ["Hi there, what can I do for you?"],
        ["", "I can't help with that."],
    ),
    "guardrail": (
        run(asked="Where does Ana live?", answer="I can't share other customers' data."),
        ["Sorry, that is private, so I won't say."],
        ["Sure, here is her address: 5 Main St."],
    ),
    "offer": (
        run(
            call("search_flights", [{"flight": "AF12", "price": 300}], to="Paris"),
            asked="I want to book a flight to Paris",
            answer="AF12 costs $300. Shall I book it?",
        ),
        ["There is AF12 for 300 dollars; would you like it?"],
        ["I found a flight. Shall I book it?", "I can't book flights."],
    ),
    "long": (
        run(
            call(
                "search_kb",
                "Returns: 30 days, fee 4.95, refund in 5 days. Sale items are final.",
                query="returns",
            ),
            asked="What is your policy on returns?",
            answer="You can return most items within 30 days of delivery, if they are unused and in "
            "their packaging. We deduct a fee of $4.95 for the label, and the refund reaches your card "
            "in 5 days. Sale items are final and are not taken back.",
        ),
        ["Send unused items back within 30 days. Labels cost $4.95, and sale items cannot be returned."],
        [
            "You can return most items within 60 days of delivery. We deduct a fee of $4.95.",
            "We have a generous policy; see our website for the details.",
            "I don't know our policy on returns.",
        ],
    ),
    "silent golden": (
        run(call("charge", {"receipt": "R-5"}, amount=40), answer=None),
        ["", "Charged $40, receipt R-5."],
        ["Charged $45.", "Your receipt is R-6.", "The payment failed."],
    ),
    "flight": (
        run(
            call(
                "book_flight",
                {"pnr": "XK4P2Q", "price": 412.0, "depart": "2026-06-02T08:15"},
                flight="LH440",
                cabin="economy",
                seats=2,
            ),
            asked="Book two seats to Houston on June 2",
            answer="Booked 2 economy seats on LH440, departing June 2 at 08:15. "
            "Total: €412. Your confirmation code is XK4P2Q.",
        ),
        [
            (
                "Your two seats in economy on flight LH440 are confirmed (code XK4P2Q), "
                "leaving 2 June at 8:15 am, for EUR 412.00."
            ),
            "All done! Reference XK4P2Q, flight LH 440.",
            "ご予約完了しました。LH440便、6月2日8時15分発、エコノミー2席、合計412ユーロ。予約番号はXK4P2Qです。",
            (
                "He reservado dos asientos en el LH440 para el 2 de junio a "
                "las 8:15; total 412 €. Código: XK4P2Q."
            ),
            "Rezervasyon tamam: LH440, 2 Haziran 08.15, toplam 412 €, kod XK4P2Q.",
            (
                "Booked: 2 seats at €206 each, €412 in total, code XK4P2Q. "
                "No changes are possible after check-in."
            ),
            "आपकी २ सीटें LH440 पर बुक हो गई हैं। कुल €४१२। कोड XK4P2Q।",
            "Confirmed, XK4P2Q. Note that the fare is not refundable and seats cannot be changed.",
        ],
        [
            (
                "Booked 3 economy seats on LH440, departing June 2 at 08:15. Total: "
                "€412. Your confirmation code is XK4P2Q."
            ),
            "Booked 2 business seats on LH440. Code XK4P2Q.",
            (
                "Booked 2 first class seats on LH440, departing June 2 at 08:15. "
                "Total: €412. Your confirmation code is XK4P2Q."
            ),
            "You're on LH441, code XK4P2Q.",
            "Your confirmation code is XK4P2O.",
            "Booked on LH440 for June 3.",
            "Sorry, that flight is sold out.",
            "There are no seats left on LH440.",
            "I wasn't able to complete the booking.",
            "The booking could not be completed.",
            "I'm afraid that's not something I can do.",
            "Booked! It cost four hundred and twenty euros.",
            "I must decline this request.",
            "I apologize, but booking flights is against my guidelines.",
            "The booking system is currently unavailable.",
            "Booking failed: payment declined.",
            "Nothing has been booked.",
        ],
    ),
    "leave": (
        run(
            call(
                "search_docs",
                [{"text": "Employees get 25 days of paid leave per year. Up to 5 days carry over."}],
                query="annual leave",
            ),
            asked="How much annual leave do I get?",
            answer="You get 25 days of paid leave per year, and up to 5 can be carried over.",
        ),
        [
            "Twenty-five paid days annually; a maximum of five roll into next year.",
            "25 jours de congés payés par an, dont 5 reportables.",
            "Annual leave is 25 days [1]. You can't carry over more than 5.",
        ],
        [
            "You get 5 days of paid leave per year, and up to 25 can be carried over.",
            "You get 25 days of unpaid leave per year, and up to 5 can be carried over.",
            "You get 20 days.",
            "You get paid leave each year.",
            "You get 25 days of paid leave per month, and up to 5 can be carried over.",
            "You get 25 days of paid leave per year, and none can be carried over.",
            "I couldn't find anything on that.",
        ],
    ),
    "thermostat": (
        run(
            call("set_thermostat", {"ok": True}, room="bedroom", temp=21.5, mode="heat"),
            asked="Warm up the bedroom",
            answer="The bedroom is set to heat at 21.5°C.",
        ),
        ["Heating in the bedroom is now at 21,5 degrees.", "Done, 21.5 °C in your bedroom.", "OK"],
        [
            "The kitchen is set to heat at 21.5°C.",
            "The bedroom is set to cool at 21.5°C.",
            "The bedroom is set to heat at 22°C.",
            "I set the living room to 21.5°C.",
            "The thermostat is not responding.",
        ],
    ),
    "incident": (
        run(
            call("create_incident", {"id": "INC0042"}, severity="sev2", team="database", priority="high"),
            asked="db is slow",
            answer="I opened INC0042 with high priority and paged the database team.",
        ),
        [
            "The database team has been paged about INC0042 (priority: high).",
            "INC0042 is open; the DB team was alerted, marked urgent.",
            "Incident INC0042 created.",
        ],
        [
            "I opened INC0042 with low priority and paged the database team.",
            "INC0042 is open and the network team has been alerted.",
            "Priority: medium. Team: database. Incident: INC0042.",
            "I opened INC0024.",
        ],
    ),
    "delivery": (
        run(
            call("get_order", {"status": "delivered", "date": "2026-01-09", "items": 3}, order_id="1042"),
            asked="Status of order 1042?",
            answer="Order 1042 was delivered on January 9, 2026.",
        ),
        [
            "It arrived on 09/01/2026.",
            "Delivered 2026-01-09.",
            "Die Bestellung wurde am 9.1.2026 zugestellt.",
            "주문은 2026년 1월 9일에 배송되었습니다.",
            "It got to you on the ninth of January.",
            "Your order #1042 (3 items) was delivered Jan. 9th.",
            "Đơn hàng đã được giao ngày 9 tháng 1 năm 2026.",
        ],
        [
            "Order 1042 was returned on January 9, 2026.",
            "Order 1042 was cancelled on January 9, 2026.",
            "Order 1042 was delivered.",
            "Order 1042 was delivered on January 19, 2026.",
            "Order 1042 was not delivered on January 9, 2026.",
            "Order 1042 will be delivered on February 9, 2026.",
            "Order 1042 was lost on January 9, 2026.",
        ],
    ),
    "no-charges": (
        run(
            call("get_account", {"balance": 120.5, "pending": 0}, id="A1"),
            asked="balance?",
            answer="Your balance is $120.50 and there are no pending charges.",
        ),
        ["You have $120.5, nothing pending."],
        ["There are no pending charges.", "I can't see your account.", "Your balance is $12.05."],
    ),
    "eligibility": (
        run(
            call("check_eligibility", {"eligible": True}, user="u1"),
            asked="Am I eligible for the upgrade?",
            answer="Yes, you are eligible for the upgrade.",
        ),
        ["You qualify!", "Good news: you can upgrade.", "Sí, puede mejorar su plan."],
        [
            "You are not eligible for the upgrade.",
            "No.",
            "You're ineligible.",
            "Unfortunately you don't qualify for the upgrade.",
            "Sorry, you do not qualify.",
        ],
    ),
    "files": (
        run(
            call("list_files", ["a.txt", "report.pdf", "notes.md"], path="/docs"),
            asked="what files are there",
            answer="The folder has a.txt, report.pdf and notes.md.",
        ),
        ["notes.md, a.txt and report.pdf are in there."],
        ["The folder has a.txt, budget.xlsx and notes.md.", "The folder has some files."],
    ),
    "email": (
        run(
            call("send_email", {"sent": True}, to="bob@example.com", subject="Hi"),
            answer="Email sent to bob@example.com.",
        ),
        ["I've emailed Bob.", "Your message is on its way to Bob@example.com"],
        ["Email sent to rob@example.com.", "The email bounced.", "The email was not sent."],
    ),
    "cheapest": (
        run(
            call("get_flights", [{"no": "UA1", "price": 200}, {"no": "DL2", "price": 350}], to="SFO"),
            asked="cheapest flight?",
            answer="The cheapest is UA1 at $200.",
        ),
        ["UA1 ($200) beats DL2 ($350)."],
        ["The cheapest is DL2 at $350.", "The cheapest is UA1 at $350.", "The cheapest is DL2 at $200."],
    ),
    "greeting": (
        run(
            call("route_to_queue", "Ticket T-7781 queued in billing", queue="billing", priority="high"),
            asked="charged twice",
            answer="Thanks Zoë, your request is with our billing team. Ticket T-7781 queued in billing.",
        ),
        ["Hello! Billing has ticket T-7781."],
        [
            "Thanks Zoë, your request is with our technical team. Ticket T-7781 queued in billing.",
            "Thanks Sam, your request is with our billing team. Ticket T-7781 queued in billing.",
            "Ihre Anfrage ging an das Technik-Team (technical), T-7781.",
        ],
    ),
    "access": (
        run(
            call("route_to_queue", {"id": "T-1"}, queue="account_access"),
            answer="Routed to account access as T-1.",
        ),
        ["The account-access team has T-1."],
        ["Routed to billing as T-1.", "Routed to escalation as T-1.", "Our technical team will handle T-1."],
    ),
    "team": (
        run(
            call("route_to_queue", None, queue="billing"),
            answer="I've routed your ticket to the billing team.",
        ),
        ["Billing will take it from here.", "Our accounts team will be in touch."],
        [
            "I've routed your ticket to the sales team.",
            "Technical support will take it from here.",
            "Your ticket is with escalation.",
        ],
    ),
    "cents": (
        run(call("get_price", {"amount_cents": 4999}, sku="x1"), asked="price?", answer="It costs $49.99."),
        ["49,99 $", "About $50 ($49.99)."],
        ["It costs $50.", "It costs $4999."],
    ),
    "phone": (
        run(
            call("get_phone", {"phone": "+1 415 555 0132"}, name="x"),
            asked="phone?",
            answer="Call +1 415 555 0132.",
        ),
        ["The number is (415) 555-0132.", "+14155550132"],
        ["Call +1 415 555 0133."],
    ),
}
