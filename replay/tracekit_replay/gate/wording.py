"""The phrases that the checks' reasons share."""

from collections.abc import Mapping

from tracekit_replay.gate.evidence import Finding, Tally

LISTED_CASES = 3


def alarms_on_cases(fault: str, by_doubt: Mapping[bool, Mapping[str, str]]) -> list[Finding]:
    """One alarm for the firm cases and one for the doubtful ones, from each case's description."""
    return [
        Finding(
            f"{fault} in {counted(len(cases), 'case')}: {listed(list(cases.values()))}.",
            alarm=True,
            doubtful=doubtful,
            cases=cases,
        )
        for doubtful, cases in by_doubt.items()
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: list[str]) -> str:
    more = f" and {len(items) - LISTED_CASES:,} more" if len(items) > LISTED_CASES else ""
    return ", ".join(items[:LISTED_CASES]) + more


def percent(share: float) -> str:
    """Rounded, but never to all or nothing."""
    return f"{share:.0%}" if share in (0, 1) or 0.01 <= share <= 0.99 else f"{min(share, 0.999):.1%}"


def passed(tally: Tally, whose: str = "") -> str:
    return f"{tally.passes:,} of {counted(tally.trials, 'trial')}{whose} passed ({percent(tally.rate)})"
