from typing import TYPE_CHECKING

import click

from tracekit.cli.options import with_project
from tracekit.cli.output import emit, say
from tracekit.cli.promotions import show_replacements
from tracekit.cli.stores import reads_store

if TYPE_CHECKING:
    from tracekit_replay.project import Project


@click.command("accept")
@click.argument("run")
@click.argument("case")
@click.option("--trial", type=int, metavar="N", help="This trial, not the commonest failed one.")
@click.option("--replace", is_flag=True, help="Replace the golden's own calls and answer; add no variant.")
@click.option("--replace-variant", type=int, metavar="N", help="Replace variant N. The golden's own is 1.")
@click.option("--dry-run", is_flag=True, help="Print the diff, and write nothing.")
@with_project
@reads_store
def command(
    project: "Project",
    as_json: bool,
    run: str,
    case: str,
    trial: int | None,
    replace: bool,
    replace_variant: int | None,
    dry_run: bool,
) -> None:
    """Accept what the agent did in RUN (an id, or `latest`) as right for CASE (or the start of its id).

    No tool runs. A call that missed in playback gets its result from the golden's call to the same tool.
    """
    from tracekit_replay.goldens.acceptance import accept

    replaced = 1 if replace and replace_variant is None else replace_variant
    accepted = accept(project, run, case, trial=trial, replace=replaced, dry_run=dry_run)
    if as_json:
        emit(accepted)
    for line in accepted.diff.split("\n") if accepted.diff else ():
        say(line, fg={"+": "green", "-": "red"}.get(line[:1]))
    show_replacements(accepted.replacements)
    for note in accepted.notes:
        say(note, fg="yellow")
    if not accepted.diff:
        say(f"{accepted.case_id} already has what trial {accepted.trial} did. Nothing changed.")
    elif dry_run:
        say("Nothing was written.")
    else:
        say(f"Took trial {accepted.trial} into {accepted.path}. Accepted variants: {accepted.variants}.")
        say("Review the diff, then run `tracekit baseline`: the case's old baseline no longer holds.")
