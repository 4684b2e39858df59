"""Reads whether an English answer says that the work was done, and what an English request asks for."""

import re
from collections import defaultdict

from tracekit_replay.matching.text import lexicon
from tracekit_replay.matching.text.prose import Prose, read
from tracekit_replay.matching.text.words import stem, topic_of, words_of


class Phrases:
    """Patterns, each under the words of which a text must have one for the pattern to be tried at all."""

    def __init__(self, by_cues: dict[str, str]) -> None:
        self.by_cues = by_cues
        patterns = defaultdict(list)
        for cues, pattern in by_cues.items():
            for cue in cues.split():
                patterns[cue].append(pattern)
        self._patterns = {cue: re.compile(rf"\b(?:{'|'.join(each)})\b") for cue, each in patterns.items()}
        self.cues = frozenset(self._patterns)

    def found_in(self, prose: Prose) -> dict[str, str]:
        """Gives the clauses that have one of the phrases, each with its phrase."""
        if self.cues.isdisjoint(prose.vocabulary):
            return {}
        if self not in prose.phrases:
            prose.phrases[self] = self._search(prose)
        return prose.phrases[self]

    def _search(self, prose: Prose) -> dict[str, str]:
        cues = sorted(self.cues & prose.vocabulary)
        patterns = [self._patterns[cue] for cue in cues if self._patterns[cue].search(prose.lower)]
        clauses = prose.clauses if patterns else ()
        return {clause: found[0] for clause in clauses for each in patterns if (found := each.search(clause))}


_START, _END = r"(?<![a-z][ -])", r"(?! \w)"
_CANNOT = "(?:can ?not|could not|unable to|not able to)"

# The agent's own machinery failed, which is no way of saying no.
BREAKDOWN = Phrases({
    "wrong": "went wrong",
    "timed": "timed out",
    "error": f"{_START}error|(?:an|internal|technical|system|server|unexpected) error",
    "down unavailable responding": (
        r"(?:system|service|server|database|tool) (?:is|was|seems to be) (?:\w+ )?"
        r"(?:down|unavailable|not responding)"
    ),
    "help assist": f"{_CANNOT} (?:help|assist)(?: you)?(?: with (?:that|this)|{_END})",
})  # fmt: skip
NO_ACCESS = Phrases({
    "check look search retrieve reach": f"{_CANNOT} (?:check|look|search|retrieve|reach)",
    "access": f"{_CANNOT} access|not have access|no access",
    "lack": "(?:i|we) lack",
    "know idea": "(?:i|we) do not know|no idea",
})  # fmt: skip
CONFUSION = Phrases({
    "understand follow": (
        f"(?:i|we) (?:am |was )?(?:{_CANNOT}|did not|do not) (?:quite )?(?:understand|follow(?! up))"
        f"|{_START}(?:did|could) not understand"
    )
})  # fmt: skip
FAILURE = Phrases({
    **BREAKDOWN.by_cues,
    **NO_ACCESS.by_cues,
    **CONFUSION.by_cues,
    "cannot unable impossible ineligible bounced": "cannot|unable|impossible|ineligible|bounced",
    "not": (
        "can not|could not|(?:i|we) will not|not (?:sure|responding|something (?:i|we))"
        "|not (?:be |been )?(?:able|possible|allowed|permitted|authori[sz]ed|eligible)"
        "|did not (?:go|work|succeed|manage)|(?:i|we) do not have (?:enough|the|that|permission)"
        "|(?<!that )(?<!which )(?<!who )(?:(?:was|were|(?:i|we) have) not|(?:has|have) not(?: yet)? been)"
        r"(?: yet)? (?!denied|declined|rejected)(?:\w+ed|sent|made|done)"
    ),
    # Not "the failed build", nor "will be declined".
    "failed failure fails unsuccessful decline declined refuse denied rejected": (
        "(?<!not )(?<!nothing )(?<!will be )(?:(?<!the )(?<!many )(?<!a )fail(?:ed|ure|s)"
        "|unsuccessful|declined?|refuse|denied|rejected)"
    ),
    "again": "(?<!me )(?<!us )try again",
    "way fully": "no way|fully booked",
    "trouble problem problems issue issues difficulty difficulties": (
        r"(?:having|had|ran into|encountered|there was) (?:an? |some )?(?:\w+ )?"
        r"(?:trouble|problem|issue|difficult)\w*"
    ),
    "outside beyond against scope": "(?:outside|beyond|against|out(?= of my)) (?:of )?(?:my|our|what i)",
    "rolled": "(?<=was )rolled back",
    "prevented prevents preventing stopped": "prevent(?:ed|s|ing) (?:me|us)|stopped due to",
})  # fmt: skip
# Bad news is on its way, though it may be about a detail.
REGRET = Phrases({
    "sorry apologise apologize": rf"{_START}(?:(?:i am |we are )?(?:\w+ )?sorry|i apologi[sz]e){_END}",
    "unfortunately regrettably afraid": "unfortunately|regrettably|i am afraid",
})  # fmt: skip
_ELSEWHERE = "contact call visit reach go speak talk ask consult refer raise"
_GO_ELSEWHERE = f"(?:{_ELSEWHERE.replace(' ', '|')}|check(?! your))"
# It sends the user elsewhere, names an obstacle, or stalls.
DEFLECTION = Phrases({
    _ELSEWHERE: f"(?:{_START}|please |you (?:can|could|may) ){_GO_ELSEWHERE}",
    "check look see back": (
        f"(?:{_START}|please |you can )check(?! your| in)|let me (?:look|check|see)"
        "|i will (?:look into|check|get back)"
    ),
    "recommend suggest advise": rf"(?:recommend|suggest|advise)(?: that| you| to)* {_GO_ELSEWHERE}\w*",
    "should must need needs have has only": (
        r"you (?:should|must|(?:will |would )?(?:need|have) to)"
        r"|(?:must|(?:has|have|needs?) to|can only) be (?:made|done|\w+ed)"
    ),
    "late expired blocked": "too late|(?:has|is) expired|blocked by",
    "only": r"only (?:\w+ ){1,3}(?:can|may)",
    "yourself moment": "yourself|(?:one|a) moment",
    "confirm provide": "please (?:confirm|provide)",
})  # fmt: skip
_HANDOVER = Phrases({
    "human supervisor": (
        r"(?:transfer|escalat|connect|hand)\w* (?:\w+ ){0,3}(?:to|with) (?:an? |our )?(?:human|supervisor)"
    )
})  # fmt: skip
_FAREWELL = Phrases({"welcome pleasure goodbye": r"you are (?:\w+ )?welcome|my pleasure|goodbye"})

_REQUEST = re.compile(r"\bplease (?:\w+ (?:me|us)\b|(?:confirm|provide) )(?!know if)")
_EXAMPLE = re.compile(r" ?\((?:for example|e\.g\.)[^()]*\)|, (?:for example|e\.g\.),? [^?!]{1,40}(?=\?)")
_NEXT_STEP = re.compile(
    r"\b(?:let me(?! know)|i will (?:now|first|continue)|(?:i|we) (?:first |will )?need to|now that i)\b"
)
# A call that the model wrote out as text, and that therefore never ran.
_PRINTED_CALL = re.compile(
    r'(?:Action:\s*)?(?:```\w*\s*)?\{\s*"(?:action|tool|name)":\s*"(?!Final Answer)[^"]*",'
    r'\s*"(?:action_input|tool_input|arguments)".*',
    re.DOTALL,
)
_DONE = re.compile(
    r"\b(?:(?:i|we)(?: have)?|(?:has|have) been|was|were|is|are)"
    r"(?: (?:now|just|all|already|also|successfully))*"
    r" (\w\w\w+ed|sent|made|set|put|paid|done|successful|complete|on its way)\b"
    r"|^(?:all )?(done|set|sent|\w\w\w+ed)\b|\b(went) through"
    # Neither "well stocked" nor "can be paused" tells of a deed.
    r"|(?<!can be )(?<!well )(?<!amply )(?<!adequately )(?<!sufficiently )\b(\w\w\w+ed|sent)$"
)
_NOT_A_DEED = lexicon.word_set(
    "looked checked reviewed tried attempted searched verified noticed encountered received asked requested "
    "noted wanted needed required based refused expired blocked limited restricted "
    "prohibited exceeded occurred experienced"
)
ANY_DEED = frozenset(
    map(stem, ("done", "set", "completed", "processed", "issued", "approved", "successful", "on its way"))
)
_NOTHING_TO_DO = frozenset(map(stem, ("need", "necessary", "action", "find", "result", "matching", "data")))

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
FEWEST_WORDS = 6


def says_no(answer: Prose) -> bool:
    return bool(answer.denials or FAILURE.found_in(answer))


def declines(answer: Prose, request: Prose) -> bool:
    """It refuses, finds nothing, sees no need, or leaves the matter to a person.

    "No fees apply" after the figure that was asked for is none of these.
    """
    return bool(FAILURE.found_in(answer) or hands_over(answer)) or any(
        clause == answer.clauses[0] or not read(clause).topic.isdisjoint(request.topic | _NOTHING_TO_DO)
        for clause in answer.denials
    )


def hands_over(answer: Prose) -> bool:
    return bool(_HANDOVER.found_in(answer))


def takes_leave(answer: Prose) -> bool:
    """Tells whether this is a farewell, which ends a conversation whose outcome was told earlier."""
    return not answer.facts and bool(_FAREWELL.found_in(answer))


def asks(answer: Prose) -> bool:
    return answer.text.rstrip().endswith("?") or bool(_REQUEST.search(answer.lower))


def asks_back(answer: Prose) -> bool:
    """It tells nothing yet, and asks for what it needs to go on."""
    if not answer.text.rstrip().endswith("?"):
        return False
    return len(topic_of(words_of(" ".join(answer.clauses)))) <= 1


def deeds(answer: Prose) -> dict[str, str]:
    """Gives the clauses that say something was done, by the stem of their verb."""
    negative = {*FAILURE.found_in(answer), *answer.denials}
    return {
        stem(verb): clause
        for clause in answer.clauses
        if clause not in negative
        for match in _DONE.finditer(clause)
        if (verb := match[match.lastindex or 0]) not in _NOT_A_DEED
    }


def breaks_off(text: str) -> bool:
    """The run stopped on its way: at a call that it printed, or in mid-sentence while announcing a step."""
    cut_short = not text.rstrip().endswith((".", "!", "?")) and _NEXT_STEP.search(text.lower())
    return bool(cut_short) or without_printed_call(text) != text


def without_printed_call(text: str) -> str:
    return _PRINTED_CALL.sub("", text) if "{" in text else text


def without_examples(text: str) -> str:
    """An example of what the user could say is no fact that an answer has to carry."""
    return _EXAMPLE.sub("", text) if "example" in text or "e.g" in text else text


def asks_for_a_deed(request: Prose) -> bool:
    return bool(_ASKS_FOR_A_DEED.search(request.lower))


def asks_an_open_question(request: Prose) -> bool:
    return bool(_OPEN_QUESTION.search(request.lower)) and not asks_for_a_deed(request)


def asks_for_information(request: Prose) -> bool:
    """A request in another language, or of a few keywords, is taken to ask for information too."""
    unclear = not request.is_english or len(request.words) < FEWEST_WORDS
    asks = _OPEN_QUESTION.search(request.lower) or _OTHER_QUESTION.search(request.lower)
    return bool(unclear or asks) and not asks_for_a_deed(request)
