"""The `tracekit` command. Each file in `commands` is one subcommand, loaded when it is asked for."""

import atexit
import gc
import io
import os
import pkgutil
import sys
import traceback
from collections import UserDict
from importlib import import_module
from itertools import takewhile
from typing import Any

import click

from tracekit import _HOW_TO_GET_THE_WHOLE, _is_whole
from tracekit.cli import commands
from tracekit.cli.output import emit_plain, note
from tracekit_collectors.core.errors import Inconclusive, TracekitError

BAD_INPUT, INCONCLUSIVE, INTERRUPTED, PIPE_CLOSED = 2, 3, 130, 141
COLLECT_EVERY = 10_000
"""New objects between searches for garbage. At Python's 700, importing a command takes a seventh longer."""
HELP_SECTIONS = {
    "Start here, in this order": ("init", "run", "promote", "baseline", "replay"),
    "After an alert": ("report", "serve", "drift", "probe", "affected", "accept"),
    "Look at traces": ("import", "traces", "show", "tag", "sql"),
    "Look after the suite": ("audit", "coverage", "capture", "change-tool", "score"),
}


class _OnDemand(UserDict[str, Any]):
    """Holds the name of each command's module, and gives the command."""

    def __getitem__(self, name: str) -> Any:
        return import_module(f"{commands.__name__}.{self.data[name]}").command


class Commands(click.Group):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        modules = (module.name for module in pkgutil.iter_modules(commands.__path__))
        self.commands = _OnDemand({name.rstrip("_").replace("_", "-"): name for name in modules})

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        others = sorted(set(self.commands).difference(*HELP_SECTIONS.values()))
        column = max(map(len, self.commands))
        for title, names in {**HELP_SECTIONS, "More": others}.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(column), self.commands[name].get_short_help_str(200)) for name in names]
                )

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        gc.set_threshold(COLLECT_EVERY)
        # Before the options are parsed, since that may fail. What follows "--" is another program's.
        ctx.meta["json"] = "--json" in takewhile(lambda argument: argument != "--", args)
        if args[0] not in self.commands and not _is_whole():
            raise TracekitError(f"Only `tracekit run` is installed here. {_HOW_TO_GET_THE_WHOLE}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        # Python and click both exit with 1, which here would read as "regressed".
        try:
            return super().invoke(ctx)
        except (TracekitError, Inconclusive) as error:
            note(f"Error: {error}")
            if ctx.meta.get("json"):
                emit_plain({"error": str(error)})
            sys.exit(BAD_INPUT if isinstance(error, TracekitError) else INCONCLUSIVE)
        except (KeyboardInterrupt, click.Abort):
            sys.exit(INTERRUPTED)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(PIPE_CLOSED)
        except (click.ClickException, click.exceptions.Exit) as ending:
            if isinstance(ending, click.ClickException) and ctx.meta.get("json"):
                emit_plain({"error": ending.format_message()})
            raise
        except Exception as error:
            traceback.print_exc()
            if ctx.meta.get("json"):
                emit_plain({"error": f"{type(error).__name__}: {error}"})
            sys.exit(INCONCLUSIVE)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 passed, 1 regressed or blocked, 2 wrong use or bad input, 3 inconclusive.",
)
@click.version_option(
    package_name="tracekit-agents" if _is_whole() else "tracekit-recorder", prog_name="tracekit"
)
def main() -> None:
    """Know the same day that an agent broke, and why. Start with `tracekit demo`."""
    atexit.register(gc.freeze)  # Collecting garbage on the way out would add a sixth to a short command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # cron's locale may lack an arrow, which is no reason to fail.
        sys.stdout.reconfigure(errors="backslashreplace")
