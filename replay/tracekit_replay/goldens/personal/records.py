"""Which fields hold a person's name or street address. Only the record around a field can tell."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, Literal

from tracekit_replay.core.json_files import embedded_json
from tracekit_replay.goldens.personal.vocabulary import GIVEN_NAMES, folded, is_common_word

Label = Literal["name", "given name", "family name", "street address", "place or product", "not personal"]


def _any_of(words: str) -> str:
    """In the singular or the plural."""
    return f"(?:{'|'.join(words.split())})s?"


_ROLE = _any_of(
    """user customer client person people patient passenger traveler traveller guest employee staff member
    contact recipient receiver sender owner holder cardholder policyholder accountholder manager assignee
    requester reporter attendee participant organizer applicant candidate student teacher tenant landlord
    driver rider buyer shopper subscriber caller doctor physician nurse beneficiary payee payer borrower
    claimant insured spouse guardian dependent colleague friend lead resident visitor kunde cliente"""
)
_THING = _any_of(
    """product item restaurant hotel store shop company companie organization organisation business vendor
    merchant supplier venue place branch office warehouse airport clinic hospital pharmacy team group plan
    tool project repo repository file queue event city"""
)
_ABOUT_A_PERSON = re.compile(
    rf"(.* )?({_ROLE}|next of kin|(ship|bill|assigned|sold) to|created by|e ?mail address)"
)
_ABOUT_A_THING = re.compile(rf"(.* )?{_THING}")
_PRIVATE_ADDRESS = re.compile(r"(.* )?(shipping|billing|delivery|home|mailing|residential)( address(es)?)?")
_WRAPPER = re.compile(r"|data|results?|records?|rows|matches|value|content|text|profile|details|info|fields")
_TOOL_NOISE = re.compile(
    r" (by|for|from|with|in) .*|( (details?|info|information|profile|record|data|account))+$"
)

_GIVEN = re.compile(r"(.* )?((first|given|middle|fore|nick|preferred) ?names?|fname|vorname|pr[eé]nom)")
_FAMILY = re.compile(r"(.* )?((last|family|sur|maiden) ?name|lname|nachname|apellidos?|cognome)")
_OWN_NAME = re.compile(rf"{_ABOUT_A_PERSON.pattern} (full |legal |display )?name|(.* )?name on card")
_NAME = re.compile(r"((full|display|legal|real) ?)?name|nombre|nome?")
_ADDRESS = re.compile(r"(?!.*\b(e ?mail|ip|mac|web|wallet)\b)(.* )?(addr|address(es)?|adresse|direcci[oó]n)")
_STREET = re.compile(r"(.* )?(street( address| name)?|stra(ss|ß)e|(addr|address|street|line) ?(line)? ?[12])")
_PLACE_OR_PRODUCT = re.compile(
    rf"(.* )?({_THING}( name)?|state|country|region|town|origin|destination|location"
    r"|colou?r|brand|model|status)"
)

_BIRTH = re.compile("dob|born|.*birth.*")
_PERSON_SIGN = re.compile(
    rf"{_BIRTH.pattern}|gender|salary|diagnosis|ssn|passport.*|job title"
    rf"|{_GIVEN.pattern}|{_FAMILY.pattern}"
)
_CONTACT_SIGN = re.compile(r"(.* )?(e ?mails?|phones?|mobile|telefon|correo)( address(es)?| number)?")
_OWNER_SIGN = re.compile(rf"({_ROLE}|\w+ holder|(ship|bill) to)( (id|name|e ?mail))?")
_OTHER_SIGN = re.compile(r"cv[vc]2?|pin|iban|(.* )?(card|(national|tax) id)( number)?")
_THING_SIGN = re.compile(rf"sku|(unit )?price|quantity|cuisine|stars|rating|(opening )?hours|{_THING} id")

_NAME_SHAPE = re.compile(r"[^\d_@/\\:;()\[\]{}<>=&!?#|\n]{2,80}")
_NOBODY = re.compile(
    r"\b(inc|llc|ltd|gmbh|corp|corporation|company|plc|team|support|bank|unknown|none|null|anonymous|guest"
    r"|unassigned|admin|system|assistant|customer|user|person|with|who|not|redacted|masked"
    r"|str|string|text|n?(var)?char|character|varying)\b",
    re.IGNORECASE,
)
_LABELLED = re.compile(
    r"""(?<![\w])([^\W\d][\w ]{0,30}?)["'*]{0,2} ?[:=]\*{0,2} *(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'"""
    r"""|([^\n,;|(){}\[\]<>:=]{1,200}?)(?=[\n,;|()}<]|\. | \w+[:=]|\.?$))"""
)

EMPHASIS = re.compile(r"</?(?:b|strong|i|em|span)>")
_ESCAPED_LETTER = re.compile(r"\\u(?!00[0-7]|[dD][89a-fA-F])([0-9a-fA-F]{4})")


@lru_cache(maxsize=4096)
def field_words(key: str) -> str:
    """`billingAddress`, `billing_address` and `Billing-Address` all read "billing address"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", key[-80:]))).lower()


def subject_of(tool: str) -> str:
    """`get_customer_details_by_id` is about a customer, and `get_customer_orders` about orders."""
    return _TOOL_NOISE.sub("", _TOOL_NOISE.sub("", field_words(tool)))


def unescaped(text: str) -> str:
    """For JSON that is only a part of a text."""
    return _ESCAPED_LETTER.sub(lambda escape: chr(int(escape[1], 16)), text)


def is_place_or_product(field: str) -> bool:
    return bool(_PLACE_OR_PRODUCT.fullmatch(field))


def is_about_a_person(subject: str) -> bool:
    return bool(_ABOUT_A_PERSON.fullmatch(subject))


def is_telling_key(key: str) -> bool:
    """Whether a record with this key may hold personal data."""
    signs = (_PERSON_SIGN, _CONTACT_SIGN, _OWNER_SIGN, _OWN_NAME, _NAME, _ADDRESS, _STREET, _OTHER_SIGN)
    return any(sign.fullmatch(field_words(key)) for sign in signs)


def labelled_values(value: Any, subject: str, private: bool = False) -> Iterator[tuple[Label, str]]:
    """`private` is true inside a record that is about a person or belongs to one."""
    if isinstance(value, list):
        for item in value:
            yield from labelled_values(item, subject, private)
    elif isinstance(value, dict):
        yield from _of_record([(field_words(key), item) for key, item in value.items()], subject, private)
    elif isinstance(value, str) and (parsed := embedded_json(value)) is not None:
        yield from labelled_values(parsed, subject, private)
    elif isinstance(value, str) and (":" in value or "=" in value):
        # A record may have been printed: "Name: Ada Lovelace", or Customer(name='Ada Lovelace').
        fields = [
            (field_words(key), "".join(forms))
            for key, *forms in _LABELLED.findall(EMPHASIS.sub("", unescaped(value)))
        ]
        yield from _of_record(fields, subject, private)


def _of_record(fields: list[tuple[str, Any]], subject: str, private: bool) -> Iterator[tuple[Label, str]]:
    if subject == "name":  # {"name": {"given": …, "family": …}}
        fields = [(f"{key} name" if " " not in key else key, value) for key, value in fields]
    keys = {key for key, _ in fields}
    is_person = _is_person(keys, subject)
    if is_person or any(map(_OWNER_SIGN.fullmatch, keys)):
        private = True
    elif _ABOUT_A_THING.fullmatch(subject):
        private = False
    if any(map(_BIRTH.fullmatch, keys)) and not any(key.endswith("name") for key in keys):
        # Whoever has a date of birth is named first, whatever the column is called.
        texts = (value for key, value in fields if isinstance(value, str) and not is_place_or_product(key))
        yield from islice((("name", text) for text in texts if _is_unlike_a_thing(text)), 1)
    for key, value in fields:
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str) and (label := _label(key, text.strip(), is_person, private)):
                yield label, text.strip()
        yield from labelled_values(value, subject if _WRAPPER.fullmatch(key) else key, private)


def _is_person(keys: set[str], subject: str) -> bool:
    if any(map(_PERSON_SIGN.fullmatch, keys)):
        return True
    has_contact = any(map(_CONTACT_SIGN.fullmatch, keys))
    has_thing = any(map(_THING_SIGN.fullmatch, keys))
    if _ABOUT_A_PERSON.fullmatch(subject) or _PRIVATE_ADDRESS.fullmatch(subject):
        return has_contact or not has_thing
    return has_contact and not has_thing and not _ABOUT_A_THING.fullmatch(subject)


def _label(key: str, text: str, is_person: bool, private: bool) -> Label | None:
    if _STREET.fullmatch(key) or _ADDRESS.fullmatch(key):
        has_street = bool(re.search(r"\d", text) or _STREET.fullmatch(key)) and not re.search(
            "@|://|^0x", text
        )
        return "street address" if has_street and (private or _PRIVATE_ADDRESS.fullmatch(key)) else None
    if not _NAME_SHAPE.fullmatch(text) or len(text.split()) > 6:
        return None
    if is_place_or_product(key):
        return "place or product"
    if _NOBODY.search(text):
        return "not personal"
    if _GIVEN.fullmatch(key):
        return "given name"
    if _FAMILY.fullmatch(key):
        return "family name"
    if _NAME.fullmatch(key):
        return "name" if is_person or (key == "full name" and _is_unlike_a_thing(text)) else "not personal"
    looks_like_name = _is_full_name(text) or (text.istitle() and folded(text) in GIVEN_NAMES)
    return (
        "name" if _OWN_NAME.fullmatch(key) or (looks_like_name and _ABOUT_A_PERSON.fullmatch(key)) else None
    )


def _is_full_name(text: str) -> bool:
    words = text.split()
    return len(words) > 1 and not words[0][0].islower() and not words[-1][0].islower()


def _is_unlike_a_thing(text: str) -> bool:
    is_short = _NAME_SHAPE.fullmatch(text) and len(text.split()) < 4
    return bool(is_short) and _is_full_name(text) and not any(map(is_common_word, text.split()))
