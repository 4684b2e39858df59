"""The options that give a coding agent's golden its workspace."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from tracekit_replay.core.workspace import Workspace
    from tracekit_replay.project import Project

_OPTIONS = (
    click.option("--workspace", metavar="FOLDER|COMMIT", help="The files that a coding agent starts from."),
    click.option(
        "--workspace-tool", "tools", metavar="TOOL", multiple=True, help="A tool that works on them."
    ),
    click.option(
        "--check", metavar="COMMAND", help="What must succeed there. Otherwise the files are compared."
    ),
)


def workspace_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def starting_workspace(
    project: "Project", place: str | None, tools: Sequence[str], check: str | None
) -> "Workspace | None":
    if not (place or tools or check):
        return None
    if not (place and tools):
        raise click.UsageError("--workspace needs --workspace-tool, such as bash, and --check needs both.")
    from tracekit_replay.tasks.workspace_capture import starting_point

    return starting_point(project.root, place, tools, check)
