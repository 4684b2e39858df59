"""Names and street addresses that no record holds. The words around them say what they are."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tracekit_replay.goldens.personal.records import Label
from tracekit_replay.goldens.personal.vocabulary import (
    EVERYDAY_WORDS,
    GIVEN_NAMES,
    NOT_NAMES,
    ORGANISATION_WORDS,
    PARTICLES,
    TITLES,
    folded,
)

_GREETING = (
    r"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening)|hallo|liebe[rs]?|guten tag|bonjour|salut|cher"
    r"|chère|hola|estimad[oa]|buen[oa]s (?:días|tardes)|olá|oi|prezad[oa]|ciao|gentile|buongiorno|beste|hoi"
    r"|hej|cześć|merhaba|здравствуйте|привет)"
)
_THANKS = r"(?:thanks|thank you|thx|danke|vielen dank|merci|gracias|obrigad[oa]|grazie|bedankt|спасибо)"

# The words before a name, in lower case, by what else it takes to be sure of it: see `_is_name`.
_CUES = {
    "named": r"(?:(?:my|his|her|whose) (?:\w+['’]s )?(?:full |first |last |given |family |sur)?name"
    r"(?: is|['’]s)|under the name(?: of)?|mein name ist|ich hei(?:ß|ss)e|je m['’]appelle|mon nom est"
    r"|me llamo|mi nombre es|meu nome é|me chamo|mi chiamo|il mio nome è|mijn naam is|ik heet|jag heter"
    r"|jeg he(?:t|dd)er|mitt namn är|nazywam się|mam na imię|benim adım|меня зовут|мене звати|nama saya"
    r"|tên tôi là|اسمي|मेरा नाम):? ",
    "title": r"(?:(?:mrs?|ms|mx|dra?|prof|mme|mlle|sra?|srta|dott|dhr|mevr)\.?|miss|doctor|professor|nurse"
    r"|herrn?|frau|monsieur|madame|docteur|señora?|doctora|senhora?|signora?|meneer|mevrouw) ",
    "signature": r"(?:regards|sincerely|faithfully|cheers|best|wishes|yours|grüßen?|grüssen?|gruß"
    r"|cordialement|saludos|atentamente|atenciosamente|saluti|groet(?:en)?|hälsningar|pozdrawiam|уважением"
    rf"|{_THANKS}(?: in advance| again)?)"
    r"(?:[,.!]? *\r?\n\s*|, (?=(?:\w\. )?[^\n,.!?]{1,40}[.!]?(?:\r?\n|$)))",
    "introduction": r"(?:this is|it['’]s|i['’]m|i am|hier (?:ist|spricht)|ich bin|je suis|ici"
    r"|soy|sou(?: [oa])?|aqui é(?: [oa])?|sono|ik ben) ",
    "greeting": rf"(?:{_GREETING}|{_THANKS}|welcome(?: back)?),? ",
    "relative": r"(?:(?:my|our|his|her|your) (?:\w+-year-old )?(?:wife|husband|spouse|son|daughter|child"
    r"|mother|father|mom|mum|dad|brother|sister|grand\w+|aunt|uncle|cousin|niece|nephew|\w*friend|fianc\w+"
    r"|colleague|co-?worker|boss|manager|roommate|neighbou?r|landlord|doctor|gp)"
    r"|meine?[mnr]? (?:mann|sohn|tochter|mutter|vater|kolleg\w+)"
    r"|m(?:a|on) (?:femme|mari|fils|fille|mère|père)"
    r"|mi (?:espos[oa]|hij[oa]|madre|padre)|m(?:eu|inha) (?:marido|esposa|filh[oa]|mãe|pai)),? ",
    "role": r"(?:patient(?:in)?|pt|paciente|passenger|employee|candidate|applicant|student|guest|caller) ",
    "weak": r"(?:ask|tell|e-?mail|call|text|remind|invite|notify|ping|cc|add|assign|pay|customer|client|user"
    r"|tenant|partner|sorry,"
    r"|(?:spoke|speak|talk|talked|meeting|meet|appointment|call) (?:to|with)|on behalf of|assign(?:ed)? to"
    r"|(?:booking|reservation|appointment|flight|seat|room|account|record|id|prescription) (?:for|under)"
    r"|(?:e-?mails?|messages?) (?:to|from)|travell?ing (?:with|under|as)"
    r"|(?:send|forward|assign|transfer|give)(?: \S+){1,3}? to) ",
}
_CUE = re.compile(r"\b(?=\w)(?:" + "|".join(f"(?P<{name}>{cue})" for name, cue in _CUES.items()) + ")")
_AFTER_GREETING = re.compile(rf"(?:^|\b{_GREETING}(?: \w+)?[,.!]?\s+)$", re.IGNORECASE)
_SPEAKING = re.compile(r",? (?:here|speaking|calling|from|at|with|von|vom|de|da|do|van|and (?:i|my))\b")
_NAME_FIRST = re.compile(rf"(?:{_GREETING}[,.!]? )?(?=(?:\S+ ){{1,3}}(?:here|speaking)[,.!:])")
_DASH_SIGNATURE = re.compile(r"(?<=\s)[-–—]{1,2} ?(?=(?:\w+ )?\w+\.?\s*\Z)")
_ASKED_FOR_NAME = re.compile(
    r"\b(?:your|passenger['’]s|patient['’]s) (?:full |first and last )?name\b", re.IGNORECASE
)
_REPLY = re.compile(r"(?:(?:sure|yes|of course|ok|okay)[,.!]? )?(?:it['’]s |it is )?")

_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0963])"
_WORD = re.compile(rf"(?:[A-Z]\. ?)*({_LETTER}++(?:(?:-|['’](?!s\b)){_LETTER}++)*+)(?![\w@]|[-.]\w)")
_END_OF_PHRASE = re.compile(r"\s*(?:[,.!;:()<\n–—-]|$)| (?:and|my|i|und|et|y|e|en) ")
_END_OF_LINE = re.compile(r"[.!]? *(?:[,(|\r\n]|$)")
_ADJECTIVE = re.compile(r".+(?:ed|ing|ly|ian|can|ean|ish|ese|ic|ful|ble|ous)")
_HOUSE_AND_STREET = re.compile(r"\d+ (?:[A-Z]\w+ ){1,3}$")
_LONE_WORD = re.compile(r"(?<![\w./\\-])[^\Wa-z\d_][^\W\d_]{2,}(?![\w-]|\.\w| (?:de |van |von )?[^\Wa-z_])")
_OPENS_A_TITLE = re.compile(r"(?:[\w,] [A-Z]\w*|\b(?:San|Santa|São|St\.?|Saint|[Tt]he|[Aa]n?|[Mm]y|in)) $")
_LONGEST_NAME = 50

_HAN = "[\u4e00-\u9fff]"
_UNSPACED_NAME = re.compile(
    rf"(?:我叫|我的名字是|我的姓名是)({_HAN}{{2,3}})(?!{_HAN})|({_HAN}{{2,5}})と申します"
    r"|(?:이름은|성함은) ([\uac00-\ud7af]{2,4}?)(?:입니다|이에요|예요)"
)
_HOME = re.compile(
    r"\b(?:(?:my|our) (?:\w+ )?address(?: is| to|:)|i live at|(?:i|we)(?:['’]ve| have)?(?: just)? moved to"
    r"|(?:ship|deliver|send)(?: \w+){0,2} to|ich wohne in der|meine (?:neue )?adresse (?:ist|lautet)"
    r"|j['’]habite au|mon adresse est(?: le)?|vivo en|mi dirección es|moro na|abito in):? "
)
_STREET = re.compile(
    r"\d+[A-Za-z]?,? (?:[A-Z\d][\w'’.-]* ){1,3}"
    r"(?:St(?:reet)?|R(?:oa)?d|Ave(?:nue)?|Lane|Ln|Dr(?:ive)?|Way|Boulevard|Blvd|Court|Place|Close|Terrace)\b"
    r"|\d+,? (?:rue|avenue|boulevard|chemin|allée)(?: (?:de|du|des|la))* (?:[dl]['’])?[\w-]+(?: [A-Z][\w-]+)?"
    r"|(?:[A-Z]\w+ )?[\w-]*(?:[Ss]tra(?:ß|ss)e|[Ss]tr\.|[Ww]eg|[Aa]llee|gasse|straat|laan) \d+[a-z]?\b"
    r"|(?:(?:la )?[Cc]alle|Avenida|Av\.|[Rr]ua|[Vv]ia)(?: [^\W\d]+){1,4},? \d+\b"
)


class _Cue(NamedTuple):
    kind: str
    written: str
    before: str
    end: int


def personal_phrases(text: str, question: str | None) -> Iterator[tuple[Label, str]]:
    """`question` is None unless the user wrote `text`. Then it is what the agent had said last."""
    # "İ" is the one letter that grows in lower case, which would shift every position after it.
    lower = text.replace("İ", "I").lower()
    for cue in _cues(text, lower, question):
        words, end = _words_at(text, cue.end, any_case=cue.kind in ("named", "signature"))
        if words and _is_name(cue, words, text[end : end + 16]):
            yield _labelled(cue, words, text[end : end + 16])
    if question is not None:
        yield from (("given name", word) for word in _lone_given_names(text))
    for home in _HOME.finditer(lower):
        if street := _STREET.match(text, home.end()):
            yield "street address", street[0]
    if not text.isascii():
        yield from (("name", "".join(forms)) for forms in _UNSPACED_NAME.findall(text))


def names_in_mailbox(address: str) -> list[str]:
    """Of yuki.tanaka7@shop.test, but not of it.desk@shop.test."""
    words = re.split("[._]", address.partition("@")[0].rstrip("0123456789"))
    is_name = len(words) == 2 and all(word.isalpha() and len(word) > 1 for word in words)
    return words if is_name and _is_given_name(words[0]) and words[1] not in ORGANISATION_WORDS else []


def _cues(text: str, lower: str, question: str | None) -> Iterator[_Cue]:
    def cue(kind: str, found: re.Match[str]) -> _Cue:
        start, end = found.span()
        return _Cue(kind, text[start:end], text[max(0, start - 40) : start], end)

    position = 0
    while found := _CUE.search(lower, position):
        kind, position = str(found.lastgroup), found.start() + 1
        # A user who opens with "Dear Acme" greets the firm or its bot.
        is_users_opening = question is not None and found.start() == 0 and kind in ("greeting", "signature")
        yield cue("weak" if is_users_opening else kind, found)
    if question is not None:
        edges = _NAME_FIRST.match(lower), _DASH_SIGNATURE.search(lower, max(0, len(lower) - 48))
        yield from (cue("weak", found) for found in edges if found)
        if _ASKED_FOR_NAME.search(question) and (reply := _REPLY.match(lower)):
            yield cue("reply", reply)


def _lone_given_names(text: str) -> Iterator[str]:
    """The Raj of "move Raj's tasks". With a capital beside it, it may be San Diego or John Deere."""
    for found in _LONE_WORD.finditer(text):
        word, before = found[0], text[max(0, found.start() - 24) : found.start()]
        is_telling = word.istitle() and folded(word) in GIVEN_NAMES and folded(word) not in EVERYDAY_WORDS
        if is_telling and not _OPENS_A_TITLE.search(before):
            yield word


def _words_at(text: str, start: int, any_case: bool) -> tuple[list[str], int]:
    """The words that could be a name, and where they end. There are none if they name an organisation."""
    words: list[str] = []
    position = end = start
    while position < start + _LONGEST_NAME and (found := _WORD.match(text, position)):
        word, plain = found[1], folded(found[1]).replace("’", "'")
        is_like_first = any_case and len(words) < 2 and not (words and words[0][0].isupper())
        if plain in ORGANISATION_WORDS and word[0].isupper():
            return [], start
        if text.startswith("von der ", position):  # A department follows.
            break
        if plain in NOT_NAMES or not (word[0].isupper() or is_like_first or word in PARTICLES):
            break
        if plain not in TITLES and word not in PARTICLES:
            words, end = [*words, word], found.end()
        if not text.startswith(" ", found.end()):
            break
        position = found.end() + 1
    return words, end


def _is_name(cue: _Cue, words: list[str], after: str) -> bool:
    first, ends_phrase = words[0], bool(_END_OF_PHRASE.match(after))
    is_adjective = any(_ADJECTIVE.fullmatch(word) for word in words)
    if cue.kind == "named":
        return _is_given_name(first) or not first.islower() or (ends_phrase and not is_adjective)
    if cue.kind == "title":
        is_abbreviation = cue.written.isupper() or cue.written in ("miss ", "ms ")
        return not (is_abbreviation or _HOUSE_AND_STREET.search(cue.before))
    if cue.kind == "introduction" and not (ends_phrase or _SPEAKING.match(after)):
        return False
    if _is_given_name(first):
        return True
    if first.isupper() or first.islower() or re.match(r" \d", after):
        return False
    match cue.kind:
        case "signature":
            return bool(_END_OF_LINE.match(after))
        case "greeting":
            return ends_phrase
        case "introduction":  # "Hi, I'm Wanjiru", but not "I'm Canadian" or "I am Gold Elite".
            opens = _AFTER_GREETING.search(cue.before) and (cue.before or len(words) > 1)
            return bool(opens) and not is_adjective and folded(first) not in EVERYDAY_WORDS
        case "role":  # "Patient Rufus Okonkwo, 54", but not "Employee Recognition Event".
            return len(words) > 1 and (cue.written.islower() or after.startswith((",", " (")))
        case "reply":
            return len(words) > 1
    return cue.kind == "relative"


def _labelled(cue: _Cue, words: list[str], after: str) -> tuple[Label, str]:
    # German gives a capital to any noun that follows the name.
    if re.match("Herr|Frau", cue.written) and not (_is_given_name(words[0]) or _END_OF_PHRASE.match(after)):
        words = words[:1]
    is_family = len(words) == 1 and (cue.kind == "title" or re.search("last|family|sur", cue.written))
    return "family name" if is_family else "name", " ".join(words)


def _is_given_name(word: str) -> bool:
    return folded(word).partition("-")[0] in GIVEN_NAMES
