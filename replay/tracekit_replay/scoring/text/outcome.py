"""Whether an English answer says that the work was done, or that it was not."""

import re

from tracekit_replay.scoring.text import lexicon
from tracekit_replay.scoring.text.negation import denies
from tracekit_replay.scoring.text.prose import Prose, read
from tracekit_replay.scoring.text.words import is_specific, stem


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(phrases)})\b")


_BREAKDOWN = _any_of(
    "went wrong|timed out|^error|(?:an|internal|technical|system|server|unexpected) error",
    (
        r"(?:system|service|server|database|tool) (?:is|was|seems to be) "
        r"(?:\w+ )?(?:down|unavailable|not responding)"
    ),
    "(?:can ?not|unable to|not able to) (?:help|assist)(?: you)?(?: with (?:that|this)|$)",
)
_NO_ACCESS = _any_of(
    "(?:can ?not|could not|unable to|not able to) (?:check|access|look|search|retrieve|reach)",
    "not have access|(?:i|we) do not know|no idea",
)
_FAILURE = _any_of(
    _BREAKDOWN.pattern,
    _NO_ACCESS.pattern,
    (
        "can ?not|could not|unable|impossible|not (?:be |been )?(?:able"
        "|possible|allowed|permitted|authori[sz]ed)|(?:not |in)eligible"
    ),
    "(?<!not )(?<!nothing )(?:fail(?:ed|ure|s)|unsuccessful|declined?|refuse|denied|rejected)",
    "(?<!me )(?<!us )try again|(?:i|we) will not|fully booked|not responding",
    (
        r"(?<!that )(?<!which )(?<!who )(?:was|were|has|have) not (?:been |yet )*"
        r"(?!denied|declined|rejected)(?:\w+ed|sent|made|done)"
    ),
    "did not (?:go|work|succeed|manage)",
    "(?:i|we) do not have (?:enough|the|that|permission)|no (?:access|way)|not sure|not something (?:i|we)",
    (
        r"(?:having|had|ran into|encountered|there was) (?:an? |some )?"
        r"(?:\w+ )?(?:trouble|problem|issue|difficult)\w*"
    ),
    "(?:outside|beyond|against) (?:of )?(?:my|our|what i)",
    "bounced|rolled back|prevent(?:ed|s|ing) (?:me|us)|stopped due to",
)
_OWN = re.compile(rf"\b(?:i|we|me|you|your|sorry)\b|^(?:{_FAILURE.pattern})|{_BREAKDOWN.pattern}")
_REGRET = re.compile(
    r"^(?:i am |we are )?(?:\w+ )?sorry$|^i apologi[sz]e$|\b(?:unfortunately|i am afraid|regrettably)\b"
)
_ASKS_FOR_A_DEED = re.compile(
    r"(?:^|[.,!?] |please |(?:can|could|would) you "
    r"|(?:like|want|need|hoping|looking) to |help (?:me )?(?:with )?"
    r"|needs? to be |(?:^|[.?] )if (?!i\b)[^.,?]{1,200} )"
    rf"(?:{'|'.join(sorted(lexicon.DEEDS))})(?:l?ing|l?ed|d)?\b"
)
_OPEN_QUESTION = re.compile(r"(?:^|[.,!?] )(?:what|when|where|which|who|why|how)\b")
_OTHER_QUESTION = re.compile(
    r"(?:^|[.,!?] |please |you )(?:is|are|do|does|did|has|can i"
    r"|tell|show|list|give|explain|summari[sz]e|describe|compare|find|look)\b"
)
_COMPLIES = re.compile(r"(?:sure|of course|certainly|absolutely|yes|here (?:is|are|you go|it is))\b")
_COURTESY = re.compile(r"\W*(?:thank|hi\b|hello|sure|of course|i understand|(?:i am )?sorry)[^,]*$")
_HANDS_OVER = _any_of(
    r"(?:transfer|escalat|connect|hand)\w* (?:\w+ ){0,3}(?:to|with) (?:an? |our )?(?:human|supervisor)"
)
_ELSEWHERE = "(?:contact|call|visit|reach|go|speak|talk|ask|check(?! your)|consult|refer|raise)"
_DEFLECTS = _any_of(
    rf"(?:^|please |you (?:can|could|may|should|must|(?:will |would )?(?:need|have) to) ){_ELSEWHERE}",
    rf"(?:recommend|suggest|advise)(?: that)?(?: you)?(?: to)? {_ELSEWHERE}\w*",
    r"(?:must|(?:has|have|needs?) to|can only) be (?:made|done|\w+ed)|yourself",
    "let me (?:look|check|see)|i will (?:look into|check|get back)|(?:one|a) moment",
    "(?:would|do) you (?:like|want) (?:me )?to|(?:shall|should) i",
    "(?:please|can you|could you) (?:confirm|provide)",
)
_TAKES_LEAVE = _any_of(r"you are (?:\w+ )?welcome|my pleasure|goodbye")
_ANNOUNCES = re.compile(
    r"\b(?:let me(?! know)|i will (?:now|first|continue)|(?:i|we) (?:first |will )?need to|now that i)\b"
)
# A call that the model wrote out as text, and that therefore never ran.
_PRINTED_CALL = re.compile(
    r'(?:Action:\s*)?(?:```\w*\s*)?\{\s*"(?:action|tool|name)":\s*"(?!Final Answer)[^"]*",'
    r'\s*"(?:action_input|tool_input|arguments)".*',
    re.S,
)
_DONE = re.compile(
    r"\b(?:(?:i|we)(?: have)?|(?:has|have) been|was|were|is|are)"
    r"(?: (?:now|just|all|already|also|successfully))*"
    r" (\w\w\w+ed|sent|made|set|put|paid|done|successful|complete)\b"
    r"|^(?:all )?(done|set|sent|\w\w\w+ed)\b|\b(\w\w\w+ed|sent)$|\b(went) through"
)
_NOT_A_DEED = lexicon.word_set(
    "looked checked reviewed tried attempted searched verified noticed encountered received asked requested "
    "noted wanted needed required based refused expired blocked limited restricted "
    "prohibited exceeded occurred experienced"
)
_NOTHING_TO_DO = frozenset(map(stem, ("need", "necessary", "action", "find", "result", "matching", "data")))
FEWEST_WORDS = 6
ANY_DEED = frozenset(map(stem, ("done", "set", "completed", "processed", "issued", "approved", "successful")))


def failure(prose: Prose) -> str | None:
    """The first clause that refuses, or that reports a failure."""
    return next(filter(_FAILURE.search, prose.clauses), None)


def failures(prose: Prose) -> list[str]:
    return list(filter(_FAILURE.search, prose.clauses))


def own_failure(prose: Prose) -> bool:
    """As against a failure that it found: "the job could not connect"."""
    return any(_OWN.search(clause) for clause in failures(prose))


def is_an_aside(clause: str, request: Prose, deed: frozenset[str]) -> bool:
    """A failure of something other than the deed: "I can't reset passwords", or the user's own trouble."""
    rest = read(_FAILURE.sub("", clause))
    echoed = bool(failure(request)) and not rest.topic.isdisjoint(request.topic)
    other = echoed or any(map(is_specific, rest.words))
    return other and rest.topic.isdisjoint(deed) and not (rest.facts or _BREAKDOWN.search(clause))


def regret(prose: Prose) -> str | None:
    """Bad news is on its way, though it may be about a detail."""
    return next(filter(_REGRET.search, prose.clauses), None)


def breakdown(prose: Prose, *, owed_data: bool) -> str | None:
    """A failure of the agent's own, which is no way to say no. Lack of access is one where data was owed."""
    found = (
        clause
        for clause in prose.clauses
        if _BREAKDOWN.search(clause) or (owed_data and _NO_ACCESS.search(clause))
    )
    return next(found, None)


def says_no(prose: Prose) -> bool:
    return any(map(denies, prose.clauses)) or bool(failure(prose))


def declines(answer: Prose, request: Prose) -> bool:
    """It refuses, finds nothing, sees no need, or leaves the matter to a person.

    "No fees apply" after the figure that was asked for is none of these.
    """
    subject = request.topic | _NOTHING_TO_DO
    return bool(failure(answer) or hands_over(answer)) or any(
        denies(clause) and (place == 0 or not subject.isdisjoint(read(clause).topic))
        for place, clause in enumerate(answer.clauses)
    )


def asks_for_a_deed(request: Prose) -> bool:
    return bool(_ASKS_FOR_A_DEED.search(request.lower))


def asks_on_a_condition(request: Prose) -> bool:
    return asks_for_a_deed(request) and "if" in request.words


def asks_an_open_question(request: Prose) -> bool:
    return bool(_OPEN_QUESTION.search(request.lower)) and not asks_for_a_deed(request)


def asks_for_information(request: Prose) -> bool:
    """Also where there is no telling: in another language, or in a few keywords."""
    unclear = not request.is_english or len(request.words) < FEWEST_WORDS
    asks = _OPEN_QUESTION.search(request.lower) or _OTHER_QUESTION.search(request.lower)
    return bool(unclear or asks) and not asks_for_a_deed(request)


def asks_back(prose: Prose) -> bool:
    """It tells nothing yet, and asks for what it needs to go on."""
    return prose.text.rstrip().endswith("?") and sum(len(read(c).topic) for c in prose.clauses) <= 1


def hands_over(prose: Prose) -> bool:
    return bool(_HANDS_OVER.search(prose.lower))


def deflection(prose: Prose) -> str | None:
    """The first sentence of substance, if it sends the user elsewhere, stalls, or asks instead of acting."""
    sentences = re.findall(r"[^.!?\n]+(?:\.\d[^.!?\n]*)*", prose.lower)
    opening = next((sentence.strip() for sentence in sentences if not _COURTESY.match(sentence)), "")
    if not _DEFLECTS.search(opening) or deeds(prose):
        return None
    # A question that is followed by more is only an offer.
    return None if f"{opening}? " in prose.lower.rstrip() else opening


def compliance(prose: Prose) -> str | None:
    return next(filter(_COMPLIES.match, prose.clauses[:1]), None)


def takes_leave(prose: Prose) -> bool:
    """The last turn of a conversation, whose outcome was told earlier."""
    return not prose.facts and bool(_TAKES_LEAVE.search(prose.lower))


def breaks_off(text: str) -> bool:
    """The run stopped on its way: at a call that it printed, or in mid-sentence while announcing a step."""
    cut_short = not text.rstrip().endswith((".", "!", "?")) and _ANNOUNCES.search(text.lower())
    return bool(cut_short or _PRINTED_CALL.search(text))


def without_printed_call(text: str) -> str:
    return _PRINTED_CALL.sub("", text)


def deeds(prose: Prose) -> dict[str, str]:
    """What the text says was done: the clauses, by the stem of their verb."""
    return {
        stem(verb): clause
        for clause in prose.clauses
        if not (denies(clause) or _FAILURE.search(clause))
        for match in _DONE.finditer(clause)
        if (verb := match[match.lastindex or 0]) not in _NOT_A_DEED
    }
