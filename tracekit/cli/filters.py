"""The options with which `traces`, `promote` and `coverage` choose traces."""

import functools
import re
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from tracekit.cli.options import Command

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _moment(text: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+)([mhdw])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{text!r} is no time. Write 2h, 7d, 2027-01-31 or 2027-01-31T09:00."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def with_filter(command: Command) -> Command:
    """Calls the command with `chosen`, a TraceFilter."""

    @click.option(
        "--tag", "tags", multiple=True, metavar="TAG", help="With this tag. Repeat for any of several."
    )
    @click.option("--service", metavar="NAME", help="From this service.")
    @click.option("--since", type=_moment, metavar="TIME", help="From this time on: 2h, 7d, or a UTC date.")
    @click.option("--until", type=_moment, metavar="TIME", help="Before this time.")
    @click.option("--text", metavar="TEXT", help="With this text in the input or the answer.")
    @click.option("--where", metavar="SQL", help="A condition on the `traces` view.")
    @click.option("--run", metavar="RUN", help="The trials of this replay (or `latest`), not production.")
    @functools.wraps(command)
    def build_filter(**options: Any) -> None:
        from dataclasses import fields

        from tracekit_replay.goldens.traffic import TraceFilter

        chosen = TraceFilter(**{field.name: options.pop(field.name) for field in fields(TraceFilter)})
        command(chosen=chosen, **options)

    return build_filter
