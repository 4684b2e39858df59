import sys
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from tracekit.cli import times
from tracekit.cli.options import with_project
from tracekit.cli.output import emit, say

if TYPE_CHECKING:
    from tracekit_replay.project import Project


@click.command("gate")
@click.option(
    "--max-age",
    type=times.duration,
    default="7d",
    metavar="LENGTH",
    help="Of the certified run (default 7d).",
)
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
