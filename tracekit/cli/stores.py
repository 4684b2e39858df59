"""The check for commands that only read a store."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracekit.cli.options import Command
from tracekit.cli.output import note

if TYPE_CHECKING:
    from tracekit_replay.project import Project


def reads_store(command: Command) -> Command:
    """Goes under `with_project`. A misspelt store must not pass for an empty one unremarked."""

    @functools.wraps(command)
    def check_store(project: "Project", **options: Any) -> None:
        place = project.store_location
        named = click.get_current_context().params["store"] or os.environ.get("TRACEKIT_STORE")
        if named and "://" not in place and not Path(place).exists():
            note(f"There is no store at {place} yet, so it reads as empty. Check its name.")
        command(project=project, **options)

    return check_store
