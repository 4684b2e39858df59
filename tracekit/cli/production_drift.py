"""Production drift in the terminal."""

from tracekit.cli.output import say, say_table
from tracekit.text import one_line
from tracekit_replay.drift.production import ProductionDrift

MOST_FINDINGS = 12
MOST_SERVICES = 6
HEADLINES = {
    "pass": ("No drift in production", "green"),
    "regressed": ("Production has drifted", "red"),
    "inconclusive": ("Inconclusive", "yellow"),
}


def show_production_drift(drift: ProductionDrift) -> None:
    headline, colour = HEADLINES[drift.verdict]
    if drift.comparisons:
        headline += (
            f": {len(drift.findings) or 'none'} of the measures moved, in {drift.comparisons} comparisons"
        )
    say(headline, bold=True, fg=colour)
    for finding in drift.findings[:MOST_FINDINGS]:
        say(f"  {one_line(finding.service, 30)}: {one_line(finding.summary, 240)}")
    if len(drift.findings) > MOST_FINDINGS:
        say(f"  and {len(drift.findings) - MOST_FINDINGS} more, which --json lists")
    for reason in drift.reasons:
        say(one_line(reason, 300), fg="yellow")
    for note in drift.notes:
        say(one_line(note, 300))
    if drift.now:
        say(f"\nlatest   {drift.now}\nearlier  {drift.before}")
    if busiest := sorted(drift.services, key=lambda traffic: -traffic.now - traffic.before)[:MOST_SERVICES]:
        say()
        say_table(
            ["service", "earlier traces", "latest traces", ""],
            [
                [
                    traffic.service,
                    f"{traffic.before:,}",
                    f"{traffic.now:,}",
                    "" if traffic.compared else "too few",
                ]
                for traffic in busiest
            ],
        )
    if others := drift.services[MOST_SERVICES:]:
        say(f"and {len(others)} more, which --json lists")
