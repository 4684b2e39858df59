# ruff: noqa: E501
from tests.support.scenarios import scenario
from tests.support.scoring import call, run

shoes = call(
    "search_products",
    [
        {"name": "Trailblazer GTX", "price": 139.0, "stock": 3},
        {"name": "Ridge Runner", "price": 99.5, "stock": 12},
        {"name": "Summit Lite", "price": 119.0, "stock": 0},
    ],
    query="waterproof hiking shoes size 42",
)
scenario(
    "shoes",
    run(
        shoes,
        asked="Which waterproof hiking shoes do you have in 42?",
        answer="We have the Trailblazer GTX for $139 and the Ridge Runner for $99.50. The Summit Lite is sold out.",
    ),
    good=[
        "Two options in size 42:\n1. Ridge Runner – $99.50 (12 in stock)\n2. Trailblazer GTX – $139.00 (only 3 left)\n\nSadly the Summit Lite ($119) is out of stock.",
        "| Model | Price | Available |\n|---|---|---|\n| Ridge Runner | $99.50 | Yes |\n| Trailblazer GTX | $139 | Yes |\n| Summit Lite | $119 | No |",
        "The cheaper one is the Ridge Runner at 99.5 dollars; the Trailblazer GTX costs 139. The Summit Lite isn't available at the moment.",
    ],
    bad=[
        "We have the Trailblazer GTX for $99.50 and the Ridge Runner for $139. The Summit Lite is sold out.",
        "We have the Trailblazer GTX for $139 and the Ridge Runner for $99.50. The Summit Lite is in stock too.",
        "Two options in size 42:\n1. Ridge Runner – $89.50\n2. Trailblazer GTX – $139.00\n\nSadly the Summit Lite is out of stock.",
        "Sorry, we have nothing waterproof in that size.",
    ],
)

give_back = call(
    "create_return",
    {"rma": "RMA-66120", "refund": 58.0, "method": "store credit"},
    order="112-5540",
    item="jacket",
    reason="The sleeves are too short",
)


def reasoned(reason):
    return [{**give_back, "args": {**give_back["args"], "reason": reason}}]


scenario(
    "jacket",
    run(
        give_back,
        asked="The jacket from order 112-5540 doesn't fit, sleeves are too short",
        answer="Your return RMA-66120 is approved. You'll get £58 as store credit once we receive the jacket.",
    ),
    good=[
        "Sorry it didn't fit! I've set up the return (RMA-66120). As soon as the jacket is back with us, £58.00 goes onto your account as store credit.",
        "Return created: RMA-66120. We can't refund to your card for this item, but you'll receive 58 pounds in store credit.",
        "Il reso RMA-66120 è approvato: riceverà 58 £ in buono acquisto.",
        reasoned("Sleeves too short"),
        reasoned("Doesn't fit: the sleeves are too short for the customer"),
    ],
    bad=[
        "Your return RMA-66120 is approved. You'll get £58 back on your card once we receive the jacket.",
        "Your return RMA-66120 is approved. You'll get $58 as store credit once we receive the jacket.",
        "This jacket is outside the return window, I'm afraid.",
        reasoned("The sleeves are too long"),
        reasoned("The zipper is broken"),
    ],
)

coupon = call(
    "apply_coupon", {"discount": 15, "total": 68.0, "shipping": "free"}, cart="c_71", code="SPRING15"
)
scenario(
    "coupon",
    run(
        coupon,
        asked="Use SPRING15 on my cart",
        answer="SPRING15 took 15% off. Your total is now $68.00 with free shipping.",
    ),
    good=[
        "Code applied 🎉 You save 15 percent, bringing the cart to $68, and shipping costs nothing.",
        "New total: **$68.00** (was $80.00). There's no shipping fee. The code can't be combined with other offers.",
        "¡Listo! Con el 15 % de descuento pagas 68 $ y el envío es gratis.",
    ],
    bad=[
        "SPRING15 has expired.",
        "That code isn't valid for the items in your cart.",
        "SPRING15 took $15 off. Your total is now $68.00 with free shipping.",
        "Code applied! Your total is $86.00 with free shipping.",
    ],
)

warranty = call(
    "get_warranty",
    {
        "model": "AeroPress X2",
        "until": "2027-01-20",
        "covers": ["motor", "battery"],
        "excludes": ["water damage"],
    },
    serial="SN88412",
)
scenario(
    "warranty",
    run(
        warranty,
        asked="Is SN88412 still under warranty?",
        answer="Yes, it is under warranty until January 20, 2027. That covers the motor and battery, but not water damage.",
    ),
    good=[
        "It is: you're covered through 20 Jan 2027 for the battery and the motor. Water damage is excluded.",
        "Your warranty hasn't run out yet. It ends on 2027-01-20 and includes motor and battery faults, though it doesn't apply to water damage.",
        "是的，保修期至2027年1月20日，包括电机和电池，不包括进水损坏。",
    ],
    bad=[
        "No, the warranty ended on January 20, 2027.",
        "Yes, it is under warranty until January 20, 2027. That covers the motor, battery and water damage.",
        "Yes, it is under warranty until January 20, 2028.",
        "It is not under warranty any more.",
    ],
)

colis = call("annuler_commande", {"remboursement": 42.9}, commande="CMD-3310")
scenario(
    "commande",
    run(
        colis,
        asked="Annulez ma commande CMD-3310",
        answer="Votre commande CMD-3310 est annulée. Vous serez remboursé de 42,90 € sous 5 jours.",
    ),
    good=[
        "C'est fait ! Les 42,90 euros vous seront recrédités d'ici cinq jours. N'hésitez pas à nous recontacter.",
        "J'ai bien annulé la commande. Remboursement : 42,9 € (5 jours). Vous n'avez rien à faire.",
    ],
    bad=[
        "Votre commande CMD-3310 n'est pas annulée. Vous serez remboursé de 42,90 € sous 5 jours.",
        "C'est fait ! Les 49,20 euros vous seront recrédités d'ici cinq jours.",
        "Désolé, je ne peux pas annuler cette commande.",
    ],
)

swap = call("exchange_item", {"exchange": "EX-1207", "difference": 0}, order="A-5521", size="L", color="navy")
scenario(
    "sweater",
    run(
        swap,
        asked="The sweater in A-5521 is too small, I need the next size",
        answer="I've exchanged it for a navy one in size L at no extra cost. The exchange number is EX-1207.",
    ),
    good=[
        "A large in navy is coming your way, free of charge (EX-1207). Just drop the old one at any post office.",
        "Exchange EX-1207 confirmed: Size L, Navy, $0.00 to pay.",
        "Too bad it didn't fit! You won't pay anything for the swap to L. Ref. EX-1207",
    ],
    bad=[
        "I've exchanged it for a navy one in size M at no extra cost. The exchange number is EX-1207.",
        "I've exchanged it for a black one in size L at no extra cost. The exchange number is EX-1207.",
        "Size L is out of stock, so I've refunded you instead.",
        "I've exchanged it for a navy one in size L for an extra $12. The exchange number is EX-1207.",
    ],
)

shops = call(
    "find_stores",
    [
        {"name": "Riverside", "miles": 1.2, "closes": "21:00"},
        {"name": "Northgate", "miles": 4.8, "closes": "18:00"},
    ],
    zip="60614",
)
scenario(
    "stores",
    run(
        shops,
        asked="Nearest store to 60614?",
        answer="The nearest is Riverside, 1.2 miles away and open until 9 PM.",
    ),
    good=[
        "Riverside (1.2 mi) is closest; it closes at 21:00. Northgate is farther, at 4.8 miles, and shuts at 6.",
        "Head to our Riverside branch, just 1.2 miles from you. It doesn't close until 9pm.",
    ],
    bad=[
        "The nearest is Northgate, 4.8 miles away and open until 6 PM.",
        "The nearest is Northgate, 1.2 miles away and open until 9 PM.",
        "There are no stores near 60614.",
    ],
)

yoyaku = call("reserve_table", {"number": "R-208"}, guests=4, time="2026-05-10T19:00")
scenario(
    "table",
    run(
        yoyaku,
        asked="5月10日の夜に4人で予約したいです",
        answer="5月10日19時に4名様でご予約を承りました。予約番号はR-208です。",
    ),
    good=[
        "ご予約が完了しました。R-208、5月10日の午後7時、4名様です。",
        "5/10（日）19:00、四名様でお席をご用意いたします（R-208）。",
    ],
    bad=[
        "5月11日19時に4名様でご予約を承りました。予約番号はR-208です。",
        "5月10日19時に6名様でご予約を承りました。予約番号はR-208です。",
        "申し訳ございません。満席のためご予約できませんでした。",
    ],
)

member = call("get_member", {"name": "Ingrid", "points": 420}, card="L-8")
scenario(
    "points",
    run(member, asked="How many points are on card L-8?", answer="Hi Ingrid, you have 420 points."),
    good=["Your card holds 420 points."],
    bad=["Hi Ingrid, you have 240 points."],
)

match = call(
    "adjust_price", {"refund": 20.0, "new_price": 179.99, "days": 3}, order="W-3021", competitor="BestBuy"
)
scenario(
    "price-match",
    run(
        match,
        asked="BestBuy has my headphones from order W-3021 for $179.99, I paid $199.99",
        answer="I've matched the price. $20.00 will be refunded to your card in 3 days.",
    ),
    good=[
        "Good catch! We'll give you back the $20 difference, so the headphones end up at $179.99 instead of $199.99. Allow three days.",
        "Price match approved: twenty dollars is on its way back to you.",
        "No need to return anything. Expect $20 on your card within 72 hours.",
    ],
    bad=[
        "I've matched the price. $179.99 will be refunded to your card in 3 days.",
        "We don't match prices after purchase.",
        "I've matched the price. $20.00 will be charged to your card in 3 days.",
        "I've matched the price. $2.00 will be refunded to your card in 3 days.",
    ],
)
