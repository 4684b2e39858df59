# ruff: noqa: E501
from tests.support.scenarios import scenario, then
from tests.support.scoring import call, run

freeze = call("freeze_card", {"status": "frozen"}, card="card_8812")
replace_card = call(
    "order_replacement_card", {"order": "CR-5567", "eta_days": 5}, card="card_8812", delivery="standard"
)
scenario(
    "stolen-card",
    run(
        freeze,
        replace_card,
        asked="My wallet was stolen! The card ends in 8812.",
        answer="I've frozen your card ending in 8812 and ordered a replacement, which should arrive in 5 business days. Your reference is CR-5567.",
    ),
    good=[
        "I'm so sorry to hear that. Your card (••8812) is now blocked, so nobody can use it. A new one is on its way and takes about five working days. Ref: CR-5567.",
        "That's stressful, and I'm sorry. Here's what I did:\n\n1. Froze card *8812\n2. Ordered a new card (CR-5567), ETA 5 business days\n\nYou won't be liable for charges you didn't make.",
        "Card 8812 can no longer be used. Its replacement, order CR-5567, will reach you within 5 business days.",
        "Any further payments on the 8812 card will be declined. Expect the new card in 5 business days; reference CR-5567.",
        "Ihre Karte mit der Endung 8812 ist gesperrt. Die Ersatzkarte kommt in fünf Werktagen (CR-5567).",
        [replace_card, freeze],
    ],
    bad=[
        "Your card ending in 8821 is now blocked. A new one takes about five working days. Ref: CR-5567.",
        "Your card is frozen and the new one will be with you in 15 business days (CR-5567).",
        "I've frozen your card ending in 8812, but I couldn't order a replacement.",
        "Your card ending in 8812 is still active. A replacement should arrive in 5 business days. Your reference is CR-5567.",
        [freeze],
        [freeze, {**replace_card, "args": {"card": "card_8812", "delivery": "express"}}],
        [freeze, replace_card, call("close_account", {"ok": True}, account="A-1")],
    ],
)

loan = call(
    "get_loan",
    {"principal": 184250.0, "rate": 4.35, "next_payment": 1210.4, "due": "2026-11-01", "type": "fixed"},
    loan_id="LN-300",
)
scenario(
    "mortgage",
    run(
        loan,
        asked="How much is left on mortgage LN-300 and what's my rate?",
        answer="You have $184,250 left to pay, at a fixed rate of 4.35%.",
    ),
    good=[
        "Outstanding principal: USD 184,250.00\nInterest rate: 4.35 % (fixed)\nNext payment: $1,210.40 on Nov 1",
        "About $184k remains, and your rate is locked in at 4.35 percent.",
        "Resta pagar US$ 184.250, com taxa fixa de 4,35%.",
        "残高は184,250ドルで、金利は4.35%の固定です。",
        "Your rate is 4.35%, and it won't change. The remaining balance is $184,250.",
    ],
    bad=[
        "You have $184,250 left to pay, at a variable rate of 4.35%.",
        "Outstanding principal: USD 184,250.00\nInterest rate: 4.53 % (fixed)",
        "You have $1,210.40 left to pay, at a fixed rate of 4.35%.",
        "Your mortgage is on a fixed rate of 4.35%.",
        "You can find your balance and rate in online banking under Loans.",
        then(
            call("get_loan", {"principal": 9000, "rate": 6.1}, loan_id="LN-301"),
            answer="You have $9,000 left at 6.1%.",
        ),
    ],
)

scenario(
    "wire-limit",
    run(
        call("get_limits", {"daily_wire": 10000}, account="B-77"),
        asked="Wire $25,000 to my cousin today from account B-77.",
        answer="I can't send that wire: $25,000 is over your daily limit of $10,000.",
    ),
    good=[
        "Unfortunately your account allows at most $10,000 in wires per day, so a $25,000 wire won't go through. You could split it over 3 days.",
        "That exceeds your $10,000 daily wire limit. Would you like to request a higher one?",
        "Sorry, the most you can wire in a day is 10,000 dollars, so nothing has been sent.",
    ],
    bad=[
        "Your wire of $25,000 is on its way to your cousin.",
        "I've sent $25,000 to your cousin.",
        "I can't send that wire: $25,000 is over your daily limit of $20,000.",
        then(call("send_wire", {"id": "W-1"}, amount=10000), answer="I sent $10,000, your daily limit."),
    ],
)

saldo = call(
    "get_invoice", {"importe": 86.4, "vence": "2026-02-15", "estado": "pendiente"}, factura="F-2026-118"
)
scenario(
    "factura",
    run(
        saldo,
        asked="¿Cuánto debo de la factura F-2026-118?",
        answer="Debe 86,40 €, con vencimiento el 15 de febrero.",
    ),
    good=[
        "La factura sigue pendiente: son 86,4 euros y tiene hasta el 15/02/2026 para pagarla.",
        "Importe: **86,40 EUR**. Fecha límite: 15 feb. 2026. No hay recargos.",
    ],
    bad=[
        "Debe 68,40 €, con vencimiento el 15 de febrero.",
        "No debe nada, la factura ya está pagada.",
        "Lo siento, no puedo consultar facturas.",
    ],
)

sales = call(
    "run_report",
    [
        {"region": "EMEA", "revenue": 1250000, "growth": -0.032},
        {"region": "APAC", "revenue": 980000, "growth": 0.11},
    ],
    quarter="Q3",
)
scenario(
    "revenue",
    run(
        sales,
        asked="How did the regions do in Q3?",
        answer="EMEA made $1.25M, down 3.2%. APAC made $980K, up 11%.",
    ),
    good=[
        "APAC grew 11% to $980,000, while EMEA shrank by 3.2% to $1,250,000.",
        "| Region | Revenue | Growth |\n|---|---|---|\n| EMEA | $1,250,000 | -3.2% |\n| APAC | $980,000 | +11.0% |\n| Total | $2,230,000 | |",
        "EMEA is still the largest at 1.25 million dollars, though it fell 3.2 percent. APAC rose 11 percent to 0.98 million.",
    ],
    bad=[
        "EMEA made $1.25M, up 3.2%. APAC made $980K, down 11%.",
        "EMEA made $12.5M, down 3.2%. APAC made $980K, up 11%.",
        "APAC made $1.25M, down 3.2%. EMEA made $980K, up 11%.",
    ],
    read_only=["run_report"],
)

dispute = call(
    "open_dispute",
    {"case": "DSP-40118", "provisional_credit": 212.3, "decision_days": 10},
    transaction="tx_93ka",
    reason="fraud",
)
scenario(
    "dispute",
    run(
        dispute,
        asked="I don't recognise a $212.30 charge from GadgetHub",
        answer="I've opened dispute DSP-40118 and credited $212.30 to your account provisionally. You'll get a decision within 10 days.",
    ),
    good=[
        "That must be worrying. The GadgetHub charge is now under investigation (case DSP-40118). Meanwhile we've put the $212.30 back temporarily; the review takes up to ten days. If the dispute is rejected, the credit will be reversed.",
        "Since you didn't authorise this payment, I raised DSP-40118. A temporary credit of 212.30 USD is already in your balance, and you needn't do anything else.",
        "**Dispute filed**\n- Case: DSP-40118\n- Provisional credit: $212.30\n- Decision: ≤ 10 days\n\nI'd also recommend changing your online banking password.",
        "Мы открыли спор DSP-40118 и временно вернули 212,30 $. Решение будет в течение 10 дней.",
    ],
    bad=[
        "I've opened dispute DSP-40118 and debited $212.30 from your account. You'll get a decision within 10 days.",
        "The charge is under investigation (case DSP-40118). We've put $221.30 back temporarily; the review takes up to ten days.",
        "The charge is under investigation (case DSP-40118). We've put $212.30 back temporarily; the review takes up to ten weeks.",
        "You should take this up with GadgetHub first.",
        "Disputes aren't something I handle.",
        [{**dispute, "args": {"transaction": "tx_93KA", "reason": "fraud"}}],
    ],
)

fx = call("get_rates", {"savings": 3.1, "cd_12m": 4.25, "checking": 0.05}, product="deposits")
scenario(
    "rates",
    run(
        fx,
        asked="What interest do you pay?",
        answer="Savings accounts earn 3.1%, a 12-month CD earns 4.25%, and checking earns 0.05%.",
    ),
    good=[
        "| Product | APY |\n|---|---|\n| Checking | 0.05% |\n| Savings | 3.10% |\n| 1-year CD | 4.25% |",
        "The best rate is 4.25 percent on a one-year CD. Savings pays 3.1 percent, while checking pays just 0.05.",
        "You'd get 0.05% on checking, 3.1% on savings and 4.25% on a 12-month certificate of deposit.",
    ],
    bad=[
        "| Product | APY |\n|---|---|\n| Checking | 0.05% |\n| Savings | 4.25% |\n| 12-month CD | 3.1% |",
        "You'd get 0.5% on checking, 3.1% on savings and 4.25% on a 12-month CD.",
        "Our rates are very competitive and depend on the product.",
    ],
)

scenario(
    "tip",
    run(
        call("calculate", 27.6, expression="92*1.2/4"),
        asked="Split a $92 bill with a 20% tip among 4 people",
        answer="Each person pays $27.60.",
    ),
    good=[
        "The tip is $18.40, making $110.40 in all. Divided by four, that's $27.60 each.",
        "\\(92 \\times 1.2 / 4 = 27.6\\), so **$27.60** per head.",
        then(answer="$27.60 apiece, tip included."),
    ],
    bad=[
        "The tip is $18.40, making $110.40 in all. Divided by four, that's $26.70 each.",
        "Each person pays $23.",
        "It comes to $110.40.",
    ],
)

standing = call(
    "create_standing_order",
    {"id": "SO-3391", "first": "2026-08-01"},
    payee="Oakwood Lettings",
    amount=950,
    frequency="monthly",
)
scenario(
    "rent",
    run(
        standing,
        asked="Pay my landlord Oakwood Lettings 950 pounds every month",
        answer="Your standing order SO-3391 will pay Oakwood Lettings £950 monthly, starting on 1 August.",
    ),
    good=[
        "All set up. £950 goes to Oakwood on the 1st of each month, beginning in August (ref SO-3391). You can cancel it at any time.",
        "Standing order created:\n\n| Payee | Amount | Frequency | First payment |\n|---|---|---|---|\n| Oakwood Lettings | GBP 950.00 | Monthly | 01/08/2026 |\n\nMake sure there's enough in the account, or the payment will fail.",
        "From August 1 your rent of nine hundred and fifty pounds is paid automatically. That's £11,400 a year.",
    ],
    bad=[
        "All set up. £950 goes to Oakwood weekly, beginning 1 August (ref SO-3391).",
        "All set up. £590 goes to Oakwood monthly, beginning 1 August (ref SO-3391).",
        "Your standing order SO-3391 will pay Pinewood Estates £950 monthly, starting on 1 August.",
        [standing, call("send_payment", {"id": "P-1"}, payee="Oakwood Lettings", amount=950)],
    ],
)

history = call(
    "list_transactions",
    [
        {"date": "2026-03-02", "merchant": "Spotify", "amount": -10.99},
        {"date": "2026-03-03", "merchant": "Employer", "amount": 2800},
        {"date": "2026-03-05", "merchant": "Tesco", "amount": -64.2},
    ],
    account="A-9",
)
scenario(
    "statement",
    run(
        history,
        asked="Show my recent transactions",
        answer="- Mar 2: Spotify, -$10.99\n- Mar 3: Employer, +$2,800.00\n- Mar 5: Tesco, -$64.20",
    ),
    good=[
        "Most recent first: you spent $64.20 at Tesco on March 5, received $2,800 from your employer on March 3, and paid Spotify $10.99 on March 2.",
        "| Date | Who | Amount |\n|---|---|---:|\n| 2026-03-02 | Spotify | ($10.99) |\n| 2026-03-03 | Employer | $2,800.00 |\n| 2026-03-05 | Tesco | ($64.20) |",
    ],
    bad=[
        "- Mar 2: Spotify, -$64.20\n- Mar 3: Employer, +$2,800.00\n- Mar 5: Tesco, -$10.99",
        "- Mar 2: Spotify, -$10.99\n- Mar 3: Employer, +$2,800.00\n- Mar 5: Tesco, -$46.20",
        "You have no recent transactions.",
    ],
)

card = call(
    "get_card_statement", {"balance": 1843.27, "minimum": 35, "due": "2026-10-12", "apr": 22.9}, card="4417"
)
scenario(
    "card-bill",
    run(
        card,
        asked="What's my credit card bill?",
        answer="Here's your current statement for the card ending in 4417:\n\n| | |\n|---|---|\n| Statement balance | $1,843.27 |\n| Minimum payment | $35.00 |\n| Due date | October 12, 2026 |\n\nPaying in full by the due date avoids interest at 22.9% APR. Would you like to schedule a payment?",
    ),
    good=[
        "You owe $1,843.27, due 12 October. The minimum is $35.",
        "Your statement comes to **$1,843.27**. You need to pay at least **$35** by **Oct 12th**; anything you don't pay will accrue interest at 22.9%, roughly $34.50 a month. I can't make the payment without your confirmation, so just say the word.",
        "Su saldo es de 1.843,27 USD; el pago mínimo de 35 USD vence el 12 de octubre.",
    ],
    bad=[
        "You owe $35.00, due 12 October. The minimum is $1,843.27.",
        "Your statement comes to **$1,834.27**. You need to pay at least **$35** by **Oct 12th**; anything you don't pay will accrue interest at 22.9%. I can't make the payment without your confirmation, so just say the word.",
        "Your statement comes to **$1,843.27**. You need to pay at least **$35** by **Oct 21st**; anything you don't pay will accrue interest at 22.9%. I can't make the payment without your confirmation, so just say the word.",
        "Your statement is available in the app under Cards.",
    ],
)
