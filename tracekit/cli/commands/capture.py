import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracekit.cli import BAD_INPUT
from tracekit.cli.options import with_project
from tracekit.cli.output import emit
from tracekit.cli.running import agent_option, sigterm_as_ctrl_c, timeout_option
from tracekit.cli.workspaces import starting_workspace, workspace_options

if TYPE_CHECKING:
    from tracekit_replay.project import Project


@click.command("capture")
@click.argument("case_id")
@click.option("--input", "text", metavar="TEXT", help="What the agent is given.")
@click.option(
    "--input-json", metavar="JSON", help="The same, for an agent that takes something other than text."
)
@agent_option
@timeout_option
@click.option("--keep-personal-data", is_flag=True, help="Put no stand-ins in the golden.")
@click.option("--state", is_flag=True, help="Also save what changed in the test environment, as checks.")
@click.option(
    "--setup", type=click.Path(path_type=Path), help="JSON of rows by table, put in first. Implies --state."
)
@workspace_options
@with_project
@sigterm_as_ctrl_c()
def command(
    project: "Project",
    as_json: bool,
    case_id: str,
    text: str | None,
    input_json: str | None,
    keep_personal_data: bool,
    state: bool,
    setup: Path | None,
    workspace: str | None,
    tools: tuple[str, ...],
    check: str | None,
    **settings: Any,
) -> None:
    """Run the agent once, with its real tools, and save the golden."""
    from tracekit.cli.promotions import promotion_json, show_promotions
    from tracekit.launcher import launcher
    from tracekit_replay.tasks.capture import capture

    if (text is None) == (input_json is None):
        raise click.UsageError("Give either --input or --input-json.")
    try:
        given = text if input_json is None else json.loads(input_json)
    except ValueError as error:
        raise click.BadParameter(f"not valid JSON: {error}", param_hint="--input-json") from None
    project = project.overridden(**settings)
    if workspace and (state or setup):
        raise click.UsageError("--workspace does not go with --state.")
    if start := starting_workspace(project, workspace, tools, check):
        from tracekit_replay.tasks.workspace_capture import capture_workspace

        promotion = capture_workspace(project, launcher(project), case_id, given, start, keep_personal_data)
    elif state or setup:
        from tracekit_replay.tasks.state_capture import capture_state

        promotion = capture_state(project, launcher(project), case_id, given, setup, keep_personal_data)
    else:
        promotion = capture(project, launcher(project), case_id, given, keep_personal_data)
    show_promotions([promotion])
    if as_json:
        emit(promotion_json(promotion))
    sys.exit(BAD_INPUT if promotion.action == "refused" else 0)
