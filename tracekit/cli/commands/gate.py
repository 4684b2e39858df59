import re
import sys
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from tracekit.cli.options import with_project
from tracekit.cli.output import emit, say

if TYPE_CHECKING:
    from tracekit_replay.project import Project

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def _duration(ctx: click.Context, option: click.Parameter, text: str) -> timedelta:
    if match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd])", text.strip().lower()):
        return timedelta(**{_UNITS[match[2]]: float(match[1])})
    raise click.BadParameter(f"{text!r} is no length of time. Write it as 90m, 36h or 7d.")


@click.command("gate")
@click.option("--max-age", default="7d", show_default=True, callback=_duration, help="Of the certified run.")
@click.option("--allow-contract", is_flag=True, help="Take the certificate of a contract run too.")
@with_project
def command(project: "Project", as_json: bool, max_age: timedelta, allow_contract: bool) -> None:
    """Exit 0 only if the certificate holds for the files as they are."""
    from tracekit_replay.certificate import objections

    reasons = objections(project, max_age, allow_contract)
    if reasons:
        say("BLOCKED", fg="red", bold=True)
        say("\n".join(f"- {reason}" for reason in reasons))
    else:
        say("OPEN  the certificate holds for these files", fg="green", bold=True)
    if as_json:
        emit({"passed": not reasons, "reasons": reasons})
    sys.exit(1 if reasons else 0)
