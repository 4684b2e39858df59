"""The options that commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., None]


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value on stdout.")


def choice(*values: str) -> click.ParamType:
    """In any letter case, as in tracekit.toml."""
    return click.Choice(values, case_sensitive=False)


def with_project(command: Command) -> Command:
    """Adds --store, --suite and --json, and calls the command with `project` and `as_json`."""

    @click.option("--store", metavar="PLACE", help="A folder, an s3:// URL or a collector's URL.")
    @click.option("--suite", metavar="NAME", help="One of the [suites] in tracekit.toml.")
    @json_option
    @functools.wraps(command)
    def load_project(store: str | None, suite: str | None, **options: Any) -> None:
        from tracekit_replay.project import Project

        command(project=Project.load(store=store, suite=suite), **options)

    return load_project
