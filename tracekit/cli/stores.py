"""The check for commands that only read a store."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracekit.cli.options import Command
from tracekit_collectors.errors import TracekitError

if TYPE_CHECKING:
    from tracekit_replay.project import Project


def reads_store(command: Command) -> Command:
    """Goes under `with_project`. A misspelt --store must not read as an empty one."""

    @functools.wraps(command)
    def check_store(project: "Project", **options: Any) -> None:
        place = project.store_location
        if click.get_current_context().params["store"] and "://" not in place and not Path(place).exists():
            raise TracekitError(f"There is no store at {place}. Check --store.")
        command(project=project, **options)

    return check_store
