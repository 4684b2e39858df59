"""Users' text, made safe to show on a terminal or in one line of a report."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    return _CONTROLS.sub("\ufffd", str(text))


def one_line(text: object, width: int = 80) -> str:
    """Cut after a word, unless that would lose much."""
    line = " ".join(printable(text).split())
    if len(line) <= width:
        return line
    words = line[:width].rpartition(" ")[0]
    return (words if len(words) >= 0.75 * width else line[: width - 1]) + "…"
