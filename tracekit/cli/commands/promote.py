import sys
from typing import TYPE_CHECKING

import click

from tracekit.cli import BAD_INPUT
from tracekit.cli.filters import with_filter
from tracekit.cli.options import with_project
from tracekit.cli.output import agrees, emit, say
from tracekit.cli.promotions import promotion_json, show_diff, show_promotions, show_replacements
from tracekit.cli.stores import reads_store
from tracekit.cli.workspaces import starting_workspace, workspace_options
from tracekit_collectors.core.errors import TracekitError

if TYPE_CHECKING:
    from tracekit_collectors.core.trajectory import Trajectory
    from tracekit_replay.goldens.promotion import Promotion
    from tracekit_replay.project import Project
    from tracekit_replay.traffic.paths import TraceFilter


@click.command("promote")
@click.argument("trace_ids", metavar="[TRACE_ID]...", nargs=-1)
@with_filter
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Pick N good traces across paths.")
@click.option("--conversation", is_flag=True, help="Make one golden of each trace's whole conversation.")
@click.option("--case-id", metavar="NAME", help="Name the case yourself.")
@click.option(
    "--replace", is_flag=True, help="A case's newest trace replaces its behaviours; add no variant."
)
@click.option("--review", is_flag=True, help="Show each golden, and ask before writing it.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing.")
@click.option("--keep-personal-data", is_flag=True, help="Write real names, addresses and numbers.")
@workspace_options
@with_project
@reads_store
def command(
    project: "Project",
    as_json: bool,
    trace_ids: tuple[str, ...],
    chosen: "TraceFilter",
    sample: int | None,
    conversation: bool,
    case_id: str | None,
    replace: bool,
    review: bool,
    dry_run: bool,
    keep_personal_data: bool,
    workspace: str | None,
    tools: tuple[str, ...],
    check: str | None,
) -> None:
    """Turn good traces into goldens. Exits with 2 if any was refused."""
    from tracekit_replay.evaluators.unchecked import unchecked_answers, unchecked_note
    from tracekit_replay.goldens.promotion import promote
    from tracekit_replay.goldens.review_notes import shell_note

    if replace and sample:
        raise click.UsageError("--sample picks what the goldens lack, so it cannot go with --replace.")
    if workspace and (conversation or replace or review or dry_run):
        raise click.UsageError(
            "--workspace does not go with --conversation, --replace, --review or --dry-run."
        )
    start, runs = (
        starting_workspace(project, workspace, tools, check),
        _select(project, trace_ids, chosen, sample),
    )
    if start:
        from tracekit.launcher import launcher
        from tracekit_replay.tasks.workspace_capture import promote_in_workspace

        promotions = [
            promote_in_workspace(project, launcher(project), run, start, case_id, keep_personal_data)
            for run in runs
        ]
    else:
        promotions = promote(
            project,
            runs,
            case_id=case_id,
            conversation=conversation,
            replace=replace,
            keep_personal_data=keep_personal_data,
            dry_run=dry_run,
            approve=_approved if review else None,
        )
    show_promotions(promotions)
    if not start and (note := shell_note(call.name for run in runs for call in run.tool_calls)):
        say(note, fg="yellow")
    made = {each.case_id: each.golden for each in promotions if each.golden}
    if unchecked := unchecked_answers(made.values(), project.settings, project.suite):
        say(unchecked_note(unchecked), fg="yellow")
    if dry_run or not promotions:
        say("Nothing was written.")
    if as_json:
        emit([promotion_json(promotion) for promotion in promotions])
    if any(promotion.action == "refused" for promotion in promotions):
        sys.exit(BAD_INPUT)


def _select(
    project: "Project", trace_ids: tuple[str, ...], chosen: "TraceFilter", size: int | None
) -> list["Trajectory"]:
    from tracekit_replay.traffic.paths import TraceFilter, matching_ids, named_trajectory
    from tracekit_replay.traffic.sampling import sample

    is_filtered = chosen != TraceFilter()
    if not (trace_ids or is_filtered or size):
        raise TracekitError(
            "Say which traces to promote: give their ids, --sample, "
            "or a filter (--tag, --since, --until, --text, --service, --where, --run)."
        )
    found = [named_trajectory(project, trace_id) for trace_id in trace_ids]
    if size or is_filtered:
        matched = (
            sample(project, chosen, size)
            if size
            else project.store.trajectories(matching_ids(project, chosen))
        )
        if not matched and not matching_ids(project, TraceFilter()):
            raise TracekitError(
                "The store has no traces yet. Record some with `tracekit run`, or `tracekit import` them."
            )
        if not matched:
            what = "good trace that the goldens lack" if size else "trace"
            raise TracekitError(f"No {what} matches, so nothing was promoted. See `tracekit traces`.")
        if size and len(matched) < size and len(matched) < (total := len(matching_ids(project, chosen))):
            say(
                f"Sampled {len(matched)} of {total:,} traces. The others "
                "failed, are incomplete or badly rated, are goldens already, or have nearly the same "
                "input, tools and "
                "answer as one that is taken. Promote those by id if you want them."
            )
        found += matched
    return list({trajectory.trace_id: trajectory for trajectory in found}.values())


def _approved(preview: "Promotion") -> bool:
    from tracekit_replay.core.json_files import file_text
    from tracekit_replay.goldens.diffs import file_diff
    from tracekit_replay.goldens.files import read_golden

    if preview.golden is None or preview.action == "unchanged":
        return True
    say(f"\n{preview.case_id}", bold=True)
    if preview.path and preview.path.exists():
        show_diff(file_diff(preview.path.stem, read_golden(preview.path), preview.golden))
    else:
        say(file_text(preview.golden.document()).rstrip())
    show_replacements(preview.replacements)
    questions = {"created": "Make this a golden?", "variant": "Add the last variant?"}
    return agrees(questions.get(preview.action, "Change the golden to this?"))
