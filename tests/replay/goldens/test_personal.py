import gzip
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import PUBLIC, needs_public_data
from tracekit_replay.goldens.personal import StandIns


def replaced(document):
    return StandIns().replace(document)[0]


def case(result, answer="", tool="look_up"):
    return {"tool_calls": [{"name": tool, "args": {}, "result": result}], "output_text": answer}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Write to Ana.Lima+shop@mail.co.uk.", "Write to person1@example.com."),
        ("a@x.org, b@x.org and A@X.ORG", "person1@example.com, person2@example.com and person1@example.com"),
        ("请发到li@qq.com谢谢", "请发到person1@example.com谢谢"),
        ("/users?mail=ana%40x.org&a=1", "/users?mail=person1%40example.com&a=1"),
        ("a@x.org and person1@example.com", "person2@example.com and person1@example.com"),
        ("(415) 867-5309 or +14158675309 or 4158675309", "(202) 555-0101 or +12025550101 or 2025550101"),
        ("415-867-5309, 215-867-5309", "202-555-0101, 202-555-0102"),
        ("on 2026-05-01 415.867.5309 rang", "on 2026-05-01 202.555.0101 rang"),
        ("+44 20 7946 0958, so 020 7946 0958", "+1 202 555 0101, so 202 555 0101"),
        ("+49 30 901820 2 times", "+1 202 555 0101 2 times"),
        ("about my order, call 07911123456", "about my order, call 2025550101"),
        ("my order is late, I'm on 415-867-5309", "my order is late, I'm on 202-555-0101"),
        ("4111 1111 1111 1111 12/29, ending in 1111", "4000 0000 0000 0010 12/29, ending in 0010"),
        ("pay with 378282246310005", "pay with 4000000000000010"),
        ("pay the invoice with 5555555555554444", "pay the invoice with 4000000000000010"),
        ("My name is Mei Kovacs. Thanks, MEI", "My name is Arovan Exampleton. Thanks, AROVAN"),
        ("412-77-3091, so 412773091, ending in 3091", "900-00-0001, so 900000001, ending in 0001"),
        ("412-77-3091 and 900-00-0001", "900-00-0002 and 900-00-0001"),
        ("My passport number is C01X00T47. Thanks", "My passport number is X90X00X01. Thanks"),
        ("Tax ID: 12-3456789 please", "Tax ID: 90-0000001 please"),
        ("It is AB 12 34 56 C, or ab123456c", "It is XX 90 00 01 X, or xx900001x"),
        ("Pay DE89 3704 0044 0532 0130 00 by Friday", "Pay DE09 0000 0000 0000 0000 01 by Friday"),
        ("IBAN GB82 WEST 1234 5698 7654 32.", "IBAN GB88 0000 0000 0000 0000 01."),
        ("My name is Sam O'Kafor. Mr O'KAFOR's bill", "My name is Arovan Exampleton. Mr EXAMPLETON's bill"),
        ("Patient name: Ivo Petrov\nWard: 4", "Patient name: Arovan Exampleton\nWard: 4"),
    ],
)
def test_personal_data_in_text_is_replaced(text, expected):
    assert replaced({"input": text})["input"] == expected


@pytest.mark.parametrize(
    "value",
    [
        "Order 4111111111111111, order #415-867-5309, ORD-415-867-5309, item 6817146515",
        "order 412-77-3091, SKU-412-77-3091, DE88370400440532013000, passport 2031-04-05",
        {"passport_expiry": "20310405", "tax": "1234567", "ssn": "unknown", "ticket_id": "412-77-3091"},
        "4111 1111 1111 1112 fails the check",
        "call on 2026-05-01 or 01/02/2026 10:30, at 2026-05-01T10:00:00+02:00",
        "+1234567.89 and 1 234 567 890 and 0.123456789 at 192.168.100.200",
        "ISBN 0-306-40615-2, lodash@4.17.21, logo@2x.png, support@shop.com, 1-800-356-9377",
        {"order_id": "4111111111111111", "created": 1767225600000, "phone_id": "12345678"},
        {"product": "Mr. Potato Head", "assignee": {"name": "person with fewest tasks"}},
        {"name": "Desk Lamp", "price": 3, "color": "white"},
        {"name": "Luigi Trattoria", "phone": "none", "address": "4 Via Roma", "cuisine": "pizza"},
        {"city": {"name": "San Jose"}, "customer": "Acme Corp", "tool_name": "Grep Search"},
    ],
)
def test_other_data_stays(value):
    assert replaced(case(value)) == case(value)


@pytest.mark.parametrize(
    ("tool", "record"),
    [
        ("get_customer_by_id", {"name": "Zoë Müller"}),
        ("query", [{"name": "Zoë Müller", "dob": "1990-01-01"}]),
        ("query", {"passengers": [{"firstName": "Zoë", "lastName": "Müller"}]}),
        ("query", {"customer": {"data": {"name": "Dr. Zoë Müller"}}}),
        ("query", {"assignee": "Zoë Müller"}),
        ("query", json.dumps({"patient_name": "Zoë Müller"})),
        ("query", "Row " + json.dumps({"patient_name": "Zoë Müller"})),
        ("get_user", "User(id=3, name='Zoë Müller')"),
    ],
)
def test_a_name_in_a_record_is_replaced_everywhere(tool, record):
    result = replaced(case(record, "Thanks, zoe! MÜLLER, Zoë is zoe_muller_7.", tool))
    assert result["output_text"] == "Thanks, arovan! EXAMPLETON, Arovan is arovan_exampleton_7."
    assert "ller" not in json.dumps(result)


def test_a_name_that_is_also_a_word_a_place_or_a_product():
    record = {"name": "Will Rose", "address": {"city": "Rose"}, "items": [{"name": "Rose Bouquet"}]}
    result = replaced(case(record, "Hi Will. Will you take the Rose Bouquet? It will ship.", "get_user"))
    assert result["output_text"] == "Hi Arovan. Will you take the Rose Bouquet? It will ship."
    assert result["tool_calls"][0]["result"] == {**record, "name": "Arovan Exampleton"}


@pytest.mark.parametrize(
    ("name", "answer", "expected"),
    [("王小明", "你好王小明先生", "你好Arovan先生"), ("Иван Петров", "Привет, Иван", "Привет, Arovan")],
)
def test_names_in_other_scripts(name, answer, expected):
    assert replaced(case({"name": name}, answer, "get_user"))["output_text"] == expected


def test_a_street_goes_and_the_town_stays():
    record = {"user_id": 4, "address": "317 Elm Street, Austin, TX 78750", "phone": 4158675309}
    result = replaced(case(record, "Sent to 317 elm st in Austin."))
    assert result["output_text"] == "Sent to 101 example street in Austin."
    assert result["tool_calls"][0]["result"] == {
        "user_id": 4,
        "address": "101 Example Street, Austin, TX 78750",
        "phone": 2025550101,
    }


def test_what_the_file_holds_in_the_clear_stays_so():
    document, _ = StandIns({"input": "I am a@x.org"}).replace(case(["a@x.org", "b@x.org"]))
    assert document["tool_calls"][0]["result"] == ["a@x.org", "person1@example.com"]


PIECES = ["a@x.org", "415-867-5309", "+49 30 901820", "4111111111111111", "Zoë", "9 Elm Road", "order", "7"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=10))
def test_replacing_twice_changes_nothing(pieces):
    record = {"name": "Zoë Müller", "street": "9 Elm Road", "note": ", ".join(pieces)}
    once = replaced(case(record, "; ".join(pieces), "get_user"))
    assert replaced(once) == once


@needs_public_data
def test_a_retail_agent_loses_its_customers_and_keeps_its_products():
    with gzip.open(PUBLIC / "runs/tau2-retail.jsonl.gz", "rt") as lines:
        runs = [json.loads(line) for line in lines][::8]
    for run in runs:
        document = {key: run[key] for key in ("input", "tool_calls", "output_text")}
        before, after = json.dumps(document), json.dumps(replaced(document))
        for value in re.findall(r'"(?:last_name|email|address1)": "(.+?)"', before):
            assert not re.search(rf"\b{re.escape(value)}\b", after)
        kept = r'"(?:order_id|item_id|city|price)": [^,]+|"name": "[^"]+", "product_id"'
        assert re.findall(kept, before) == re.findall(kept, after)


@given(
    st.sampled_from(["ssn", "customerSSN", "national_id", "passportNumber", "tax_id", "nino", "iban"]),
    st.from_regex(r"[A-W]{0,2}[1-8][0-9]{2,3}[ .-]?[0-9]{3,8}[A-W]?", fullmatch=True),
)
def test_an_id_is_known_by_its_key_and_replaced_alike_everywhere(key, value):
    once = replaced(case({key: value}, f"On file: {value}."))
    stand_in = once["tool_calls"][0]["result"][key]
    assert value not in json.dumps(once)
    assert (once["output_text"], len(stand_in)) == (f"On file: {stand_in}.", len(value))
    assert replaced(once) == once


@pytest.mark.parametrize(
    "document",
    [
        case('To: "Vesper Callaghane" <vc@post.test>'),
        case("| # | Customer |\n|---|---|\n| 1 | Vesper Callaghane |"),
        case("emp_no,employee_full_name\n1,Vesper Callaghane"),
        case("order,bill_to_name\n1,Vesper Callaghane"),
        case("athlete,born,club\nVesper Callaghane,2003-08-12,Bergen Runners"),
        case({"columns": ["user_full_name", "seats"], "rows": [["Vesper Callaghane", 2]]}),
        case("fname,lname\nVesper,Callaghane"),
        case("name,diagnosis\nVesper Callaghane,Asthma"),
        case({"name": [{"family": "Callaghane", "given": ["Vesper"]}]}),
        case('<p><span class="name">Vesper Callaghane</span><span class="email">v@post.test</span></p>'),
        case("<dl><dt>Full name</dt><dd>Vesper Callaghane</dd><dt>Seat</dt><dd>14C</dd></dl>"),
        {"input": "Vesper Callaghane has a fever, book her a visit"},
        {"input": "Offboard Vesper Callaghane and revoke her seat"},
        {"input": "Cancel the plan of Vesper Callaghane (vc@post.test)"},
    ],
)
def test_the_structure_around_a_name_gives_it_away(document):
    assert not re.search("Vesper|Callaghane", json.dumps(replaced(document)))


@pytest.mark.parametrize(
    "document",
    [
        case("From: Harbour Books <support@post.test>"),
        case("Columns:\n  - customer_name: VARCHAR(16)\n  - first_name: TEXT"),
        case({"full_name": "Granite Foods"}),
        {"input": "Who directed Blade Runner, and is he still working?"},
        {"input": "Upgrade to Creative Cloud for her"},
        {"input": "Flights to Buenos Aires for my son, he is 9"},
    ],
)
def test_other_words_with_capitals_stay(document):
    assert replaced(document) == document
