"""How often masking and stand-ins miss what must go, and how often they take what must stay.

The cases in privacy_cases/ are made up and model-labelled. The rules have seen them, unlike fresh ones.
With --full, names are also sought with the model of the extra `names`.
"""

import base64
import gzip
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

from benchmarks.measure import Figure, main
from tests.support import PUBLIC
from tests.support.exports import span_request
from tracekit_collectors.decoding import decode_spans
from tracekit_collectors.masking import Masker
from tracekit_replay.goldens.personal import StandIns
from tracekit_replay.goldens.personal.recogniser import NameRecogniser

CASES = Path(__file__).with_name("privacy_cases")
NAME_MODEL = "dslim/bert-base-NER"
MASKER = Masker()


def cases(name: str) -> list[str]:
    lines = (CASES / f"{name}.txt").read_text().splitlines()
    return [line.replace("¶", "\n") for line in lines if not line.startswith("# ")]


def filled(forms: list[str]) -> Iterator[tuple[str, str]]:
    """Each form three times, with the value that was put in it. Each time, the value is of another kind."""
    random = Random(0)
    for form in forms:
        raw, word = random.randbytes(24), random.choice(["maple", "harbor", "falcon", "lantern", "walnut"])
        keys = (
            raw.hex(),
            base64.urlsafe_b64encode(raw).decode(),
            re.sub(r"\W", "x", base64.b64encode(raw).decode()),
        )
        words = (
            f"{word}{random.randrange(10, 99)}",
            f"{word.title()}!{random.randrange(1990, 2030)}",
            f"Blue{word}-7x",
        )
        for value in words if "«WORD»" in form else keys:
            yield re.sub("«(KEY|WORD)»", value, form), value


def stored(text: str) -> str:
    [span] = decode_spans(MASKER.payload(span_request({"result": text})))
    return str(span.attributes["result"])


def share(name: str, errors: list[bool], target: str = "") -> Figure:
    return Figure(
        f"{name}: {sum(errors):,} of {len(errors):,}", 100 * sum(errors) / len(errors), "%", target=target
    )


def people(label: str, recogniser: NameRecogniser | None) -> Iterator[Figure]:
    missed, lost = [], []
    for case in cases("people"):
        tool, marked = case.split("\t", 1)
        text = re.sub("[«»‹›]", "", marked)
        document = {"input": text} if tool == "user" else {"tool_calls": [{"name": tool, "result": text}]}
        after = json.dumps(StandIns(recogniser=recogniser).replace(document)[0], ensure_ascii=False)
        for value in re.findall("«(.+?)»", marked):
            parts = value.split() if value.replace(" ", "").isalpha() else [value]
            missed.append(any(part in after for part in parts))
        lost += [value not in after for value in re.findall("‹(.+?)›", marked)]
    yield share(f"personal values left in a golden, {label}", missed)
    yield share(f"other values replaced, {label}", lost)


def measure(full: bool) -> Iterable[Figure]:
    missed = [secret in stored(text) for text, secret in filled(cases("secrets"))]
    yield share("secrets under a telling name that are missed", missed, "at most 5%")
    changed = [stored(text) != text for text, _ in filled(cases("not_secrets"))]
    yield share("texts that only look like a secret and are masked", changed)
    if runs := sorted(PUBLIC.glob("runs/*.jsonl.gz")):
        lines = [line for path in runs for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
        yield share("public runs in which anything is masked", [MASKER.text(line) != line for line in lines])
    yield from people("by rules", None)
    if full:
        yield from people("with the name model", NameRecogniser(NAME_MODEL, Path.cwd()))


if __name__ == "__main__":
    main(measure)
