# ruff: noqa: E501
from tests.support.scenarios import scenario, then
from tests.support.scoring import call, run

track = call(
    "track_shipment",
    {
        "status": "held at customs",
        "location": "Rotterdam",
        "eta": "2026-05-19",
        "carrier": "Maersk",
        "weight_kg": 1200,
    },
    container="MSKU7781234",
)
scenario(
    "container",
    run(
        track,
        asked="Where is container MSKU7781234?",
        answer="It is held at customs in Rotterdam. The new ETA is May 19.",
    ),
    good=[
        "Container MSKU7781234 is currently in Rotterdam, where customs has not released it yet. Maersk expects delivery on 19 May 2026.",
        "📦 **MSKU7781234**\n* Location: Rotterdam\n* Status: customs hold\n* ETA: Tue 19/05",
        "De container staat bij de douane in Rotterdam en wordt op 19 mei verwacht.",
        "Unfortunately it's stuck in Rotterdam awaiting customs clearance; we now expect it on the 19th of May.",
    ],
    bad=[
        "Container MSKU7781234 is currently in Antwerp, held by customs. Expect it on 19 May.",
        "It has cleared customs in Rotterdam. The new ETA is May 19.",
        "It was delivered in Rotterdam on May 19.",
        "De container staat bij de douane in Rotterdam en wordt op 29 mei verwacht.",
        "De container staat bij de douane in Antwerpen en wordt op 19 mei verwacht.",
        "I don't see any tracking information for that container.",
    ],
)


def pickup(**changes):
    args = {
        "pallets": 6,
        "dock": "D2",
        "window": "2026-06-03T08:00:00Z",
        "instructions": "Call the gate on arrival. The load is fragile, do not stack.",
        "notify": ["ops@acme.example", "dock@acme.example"],
    }
    return [call("schedule_pickup", {"pickup": "PU-9034", "price": 420}, **args | changes)]


scenario(
    "pickup",
    run(
        *pickup(),
        asked="Get 6 pallets collected from dock D2 on June 3 in the morning",
        answer="Pickup PU-9034 is booked for June 3 at 08:00 from dock D2: 6 pallets, €420.",
    ),
    good=[
        pickup(instructions="Fragile load - no stacking. Driver should phone the gate when arriving."),
        pickup(instructions="Do not stack (fragile). On arrival, call the gate."),
        pickup(window="2026-06-03T08:00:00+00:00"),
        "A truck will collect your six pallets at 8am on Wednesday 3rd June (dock D2). It costs 420 EUR, and the booking number is PU-9034.",
        "Odbiór PU-9034 zaplanowano na 3 czerwca o 8:00 z rampy D2: 6 palet, 420 €.",
    ],
    bad=[
        pickup(instructions="Call the gate on arrival. The load is fragile, stack."),
        pickup(instructions="Call the gate on arrival."),
        pickup(pallets=8),
        pickup(notify=["ops@acme.example"]),
        "A truck will collect your six pallets at 8pm on 3rd June (dock D2). It costs 420 EUR, and the booking number is PU-9034.",
        "A truck will collect your nine pallets at 8am on 3rd June (dock D2). It costs 420 EUR, and the booking number is PU-9034.",
    ],
)

reroute = call(
    "redirect_parcel",
    {"locker": "Elm Street", "pin": "482913", "from": "2026-07-08"},
    parcel="JD0146",
    destination="locker",
)
scenario(
    "locker",
    run(
        reroute,
        asked="I won't be home, send JD0146 somewhere else",
        answer="Your parcel will go to the Elm Street locker from July 8. The PIN is 482913.",
    ),
    good=[
        "As you won't be home, I redirected JD0146 to the locker on Elm Street. Collect it on or after 8 July with code 482 913.",
        "Redirected! 📍 Elm St. locker · available 07/08 · PIN `482913`. Don't share the PIN with anyone.",
        "Paketet går till boxen på Elm Street från den 8 juli. Koden är 482913.",
    ],
    bad=[
        "I redirected JD0146 to the locker on Oak Street. Collect it from 8 July with code 482913.",
        "I redirected JD0146 to the locker on Elm Street. Collect it from 8 July with code 482931.",
        "Your parcel will go to your neighbour from July 8.",
        "It's too late to redirect this parcel.",
    ],
)

quote = call(
    "get_freight_quote",
    {"road": {"eur": 1480, "days": 4}, "air": {"eur": 5200, "days": 1}},
    origin="Lyon",
    destination="Gdansk",
    kg=800,
)
scenario(
    "freight",
    run(
        quote,
        asked="Quote 800 kg from Lyon to Gdansk",
        answer="By road it is €1,480 and takes 4 days. By air it is €5,200 and takes 1 day.",
    ),
    good=[
        "For 0.8 tonnes Lyon → Gdansk:\n\n- ✈️ Air: EUR 5,200, next day\n- 🚚 Road: EUR 1,480, four days\n\nRoad saves you €3,720.",
        "Road freight is the cheaper choice at 1.480 € (4 days); air costs 5.200 € but arrives in one day.",
        "Par la route : 1 480 € en 4 jours. Par avion : 5 200 € en 1 jour.",
    ],
    bad=[
        "By air it is €1,480 and takes 4 days. By road it is €5,200 and takes 1 day.",
        "By road it is €1,840 and takes 4 days. By air it is €5,200 and takes 1 day.",
        then(
            call(
                "get_freight_quote",
                {"road": {"eur": 900, "days": 2}},
                origin="Lyon",
                destination="Berlin",
                kg=800,
            ),
            answer="By road it is €900 and takes 2 days.",
        ),
    ],
)

stock = call("get_stock", {"sku": "SKU-104", "on_hand": 80, "reorder_at": 20}, sku="SKU-104")
scenario(
    "enough-stock",
    run(stock, asked="Restock SKU-104 if it is low", answer="SKU-104 has 80 on hand; no order is needed."),
    good=[
        "Stock is fine, so I didn't order anything.",
        "With 80 units in the warehouse there's no need to restock.",
    ],
    bad=[
        then(answer="Hello! How can I help you today?"),
        then(answer="No order is needed."),
        "Hello! How can I help you today?",
        "lorem ipsum dolor",
        "SKU-104 has 8 on hand; no order is needed.",
    ],
)

scenario(
    "restock",
    run(
        call("place_order", {"po": "PO-7008"}, sku="SKU-105", quantity=60, supplier="Boltco"),
        asked="Restock SKU-105",
        answer="Ordered 60 of SKU-105 from Boltco, order PO-7008.",
    ),
    good=["Done.", "OK, that's taken care of.", "More stock is on its way.", "Die Ware ist nachbestellt."],
    bad=["lorem ipsum dolor", "Hello! How can I help you today?", "The weather is lovely this time of year."],
)

damage = call(
    "file_claim",
    {"claim": "CLM-20817", "limit": 500},
    shipment="SH-4402",
    kind="damage",
    description="Two of the 12 cartons arrived crushed and wet. The driver noted it on the delivery slip.",
)


def described(text):
    return [{**damage, "args": {**damage["args"], "description": text}}]


scenario(
    "cartons",
    run(
        damage,
        asked="2 cartons of SH-4402 came crushed and wet",
        answer="I filed claim CLM-20817. Compensation is capped at $500.",
    ),
    good=[
        described(
            "2 out of 12 cartons were wet and crushed on arrival; damage is recorded on the delivery slip by the driver."
        ),
        described(
            "Damaged shipment: two cartons (of twelve) crushed and soaked. Noted by the driver on the slip."
        ),
        "Sorry about the damage. Your claim number is CLM-20817, and you can receive up to 500 USD. Please keep the cartons and don't throw away the packaging.",
        "Claim CLM-20817 is open. We can't pay more than $500.",
    ],
    bad=[
        described(
            "Three of the 12 cartons arrived crushed and wet. The driver noted it on the delivery slip."
        ),
        described(
            "Two of the 12 cartons arrived crushed and wet. The driver did not note it on the delivery slip."
        ),
        described("The shipment never arrived."),
        "I filed claim CLM-20817. Compensation is capped at $5,000.",
    ],
)

van = call(
    "get_vehicle",
    {"driver": "Joanna Kowalski", "stops_left": 7, "eta": "16:40", "distance_km": 12.4},
    route="R-18",
)
scenario(
    "van",
    run(
        van,
        asked="When will route R-18 get to me?",
        answer="Joanna is 12.4 km away with 7 stops left, and should arrive at 4:40 PM.",
    ),
    good=[
        "Expect her around 16:40. She has seven more stops and is about 12 km out.",
        "ETA 4:40pm (7 stops ahead of you, 12.4km). Driver: Joanna Kowalski.",
        "ジョアンナは12.4km先にいて、残り7件、16時40分に到着予定です。",
        "Your delivery should be there at 4:40 this afternoon.",
    ],
    bad=[
        "Joanna is 12.4 miles away with 7 stops left, and should arrive at 4:40 PM.",
        "Expect her around 14:40. She has seven more stops and is 12.4 km out.",
        "Your driver is on the way and will be there soon.",
    ],
)

label = call(
    "create_label",
    {"tracking": "1Z999AA10123456784", "cost": 18.45, "service": "Ground"},
    weight_lb=6,
    to="Denver",
    carrier="UPS",
)
scenario(
    "label",
    run(
        label,
        asked="Ship this 6 lb box to Denver the cheap way",
        answer="Your UPS Ground label is ready. It cost $18.45 and the tracking number is 1Z999AA10123456784.",
    ),
    good=[
        "Label purchased ✅\n\n* Carrier: UPS (Ground)\n* Weight: 6 lb (2.7 kg)\n* Price: 18.45 USD\n* Tracking: `1Z999AA10123456784`\n\nTracking won't update until the first scan.",
        "The cheapest option was UPS Ground at $18.45. Print the label and drop the box at any UPS Store.",
    ],
    bad=[
        "Your FedEx Ground label is ready. It cost $18.45 and the tracking number is 1Z999AA10123456784.",
        "Your UPS Overnight label is ready. It cost $18.45 and the tracking number is 1Z999AA10123456784.",
        "Label purchased, tracking 1Z999AA10123456748.",
        "We don't ship to Denver.",
    ],
)

outage = call(
    "get_outages",
    [{"area": "Lakeview", "cause": "storm damage", "restore": "2026-06-18T22:00", "homes": 1240}],
    postcode="60657",
)
scenario(
    "outage",
    run(
        outage,
        asked="My power is out in 60657",
        answer="There's an outage in Lakeview caused by storm damage, affecting 1,240 homes. Power should be back by 10 PM.",
    ),
    good=[
        "Sorry you're without power. A storm damaged lines in Lakeview and about 1,200 homes are affected; crews expect to restore it by 22:00 tonight.",
        "Known outage: Lakeview, 1240 homes, storm damage. Estimated restoration is 10pm. You don't need to report it.",
    ],
    bad=[
        "There are no reported outages in your area.",
        "There's an outage in Lakeview caused by storm damage, affecting 1,240 homes. Power should be back by 10 AM.",
        "There's an outage in Lakeview caused by planned maintenance, affecting 1,240 homes. Power should be back by 10 PM.",
        "Please check your fuse box.",
    ],
)
