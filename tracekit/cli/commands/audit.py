from typing import TYPE_CHECKING

import click

from tracekit.cli.options import with_project
from tracekit.cli.output import emit, say
from tracekit.text import one_line
from tracekit_collectors.core.errors import TracekitError

if TYPE_CHECKING:
    from tracekit_replay.project import Project

EXAMPLES = 3


@click.command("audit")
@click.option(
    "--case", "cases", metavar="GLOB", multiple=True, help="Only these cases, with all their faults."
)
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only cases with this tag.")
@with_project
def command(project: "Project", as_json: bool, cases: tuple[str, ...], tags: tuple[str, ...]) -> None:
    """List the faults that each case would let through.

    It spoils each golden in the ways in which agents fail, and scores the result. It calls no model.
    """
    from tracekit_replay.audit import audit
    from tracekit_replay.core.words import counted
    from tracekit_replay.goldens.files import load_goldens, select_cases

    if not (suite := load_goldens(project.goldens_folder)):
        raise TracekitError(f"{project.goldens_folder} holds no goldens. Make some with `tracekit promote`.")
    found = audit(project, suite, select_cases(suite, cases, tags))
    say(found.summary, bold=True)
    for remedy, faults in found.by_remedy().items():
        say(f"\nTo catch {counted(len(faults), 'more fault')}, {remedy}:")
        shown = faults if cases else faults[:EXAMPLES]
        for case_id, fault in shown:
            say(f"  {case_id}: {one_line(fault, 160)}")
        if len(shown) < len(faults):
            say(f"  and {len(faults) - len(shown):,} more; --case or --json lists them", dim=True)
    if as_json:
        emit(found)
