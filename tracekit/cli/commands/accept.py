from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from tracekit.cli.options import with_project
from tracekit.cli.output import agrees, emit, say
from tracekit.cli.promotions import show_diff, show_replacements
from tracekit.cli.stores import reads_store
from tracekit_collectors.core.errors import TracekitError

if TYPE_CHECKING:
    from tracekit_replay.accept.acceptance import Acceptance
    from tracekit_replay.core.records import Run
    from tracekit_replay.project import Project


@click.command("accept")
@click.argument("run_id", metavar="RUN")
@click.argument("case", required=False)
@click.option("--trial", type=int, metavar="N", help="This trial, not the commonest failed one.")
@click.option("--replace", is_flag=True, help="Replace the golden's own calls and answer; add no variant.")
@click.option("--replace-variant", type=int, metavar="N", help="Replace variant N. The golden's own is 1.")
@click.option(
    "--agent", metavar="AGENT", help="The agent of that run, if tracekit.toml names another or none."
)
@click.option("--allow-weaker", is_flag=True, help="Do not ask before a case loses its write or its answer.")
@click.option("--dry-run", is_flag=True, help="Print the diff, and write nothing.")
@with_project
@reads_store
def command(
    project: "Project",
    as_json: bool,
    run_id: str,
    case: str | None,
    trial: int | None,
    replace: bool,
    replace_variant: int | None,
    agent: str | None,
    allow_weaker: bool,
    dry_run: bool,
) -> None:
    """Take a run's new behaviour into the goldens.

    RUN is an id, the start of one, or `latest`. CASE is an id or its start. Without CASE, it shows each
    case that failed, and asks. If a write missed in playback, the agent is run again to show what follows
    it. No tool that writes is run.
    """
    from tracekit.launcher import launcher
    from tracekit_replay.accept.acceptance import accept
    from tracekit_replay.history import load_run

    if not case and (trial, replace_variant) != (None, None):
        raise click.UsageError("--trial and --replace-variant are about one case. Name it.")
    run = load_run(project.store, run_id, project.suite_name)
    replaced = 1 if replace and replace_variant is None else replace_variant
    project, accepted = project.overridden(agent=agent), []

    def approve(acceptance: "Acceptance") -> bool:
        _show(acceptance)
        asks = not case or (acceptance.weakens and not allow_weaker)
        if (
            dry_run
            or (case and not acceptance.diff)
            or (acceptance.diff and (not asks or agrees("Is this right?")))
        ):
            accepted.append(acceptance)
        return acceptance in accepted

    take = partial(
        accept,
        project,
        run.run_id,
        trial=trial,
        replace=replaced,
        dry_run=dry_run,
        launcher=launcher(project),
        approve=approve,
    )
    if case:
        take(case)
        if not accepted:
            raise TracekitError("Nothing was written, since the case would check less than it does.")
    else:
        _review(run, take, replaces=replace)
    if as_json:
        emit(accepted[0] if case else accepted)
    if dry_run or not (changed := [each for each in accepted if each.diff]):
        say("Nothing was written.")
        return
    for each in changed:
        variants = f" It now accepts {each.variants} behaviours." if each.variants > 1 else ""
        say(f"Took trial {each.trial} into {each.path}.{variants}")
    say("Review the diff, then run `tracekit baseline`: a changed case's old baseline no longer holds.")


def _review(run: "Run", take: Callable[[str], object], replaces: bool) -> None:
    """Some failures are meant and some are chance, and only a person can tell which."""
    from tracekit_replay.run.wording import case_tally, worst_cases

    if not (failed := worst_cases(run)):
        say(f"No trial of run {run.run_id} failed.")
    refused = 0
    for case in failed:
        say(f"\n{case_tally(case)}", bold=True)
        if replaces and 2 * case.passes > case.trials:
            say("Most trials still match, so this golden stays. Name the case to replace it anyway.")
            continue
        try:
            take(case.case_id)
        except TracekitError as refusal:
            say(str(refusal), fg="red")
            refused += 1
    if failed and refused == len(failed):
        raise TracekitError("No case could be accepted, so nothing was written.")


def _show(accepted: "Acceptance") -> None:
    if not accepted.diff:
        say(f"{accepted.case_id} already has what trial {accepted.trial} did.")
    show_diff(accepted.diff)
    show_replacements(accepted.replacements)
    for note in accepted.notes:
        say(note, fg="yellow")
