"""What could not be hooked: a warning while recording, and the end of the run in a trial."""

from tracekit.recorder import playback
from tracekit.recorder.faults import warn_once

reasons: dict[str, str] = {}
"""By what they are about, such as a framework's title."""


def report(subject: str, reason: str) -> None:
    reasons.setdefault(subject, reason)
    if playback.playback_url():
        refuse_any()
    warn_once(reason)


def refuse_any() -> None:
    if reasons:
        playback.refuse(" ".join(reasons.values()))
