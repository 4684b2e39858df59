import os
import shlex
import sys
from typing import TYPE_CHECKING

import click

from tracekit.cli.options import with_project
from tracekit.cli.output import agrees, emit, say
from tracekit.cli.running import agent_option

if TYPE_CHECKING:
    from tracekit_replay.project import Project


@click.command("init")
@agent_option
@with_project
def command(project: "Project", as_json: bool, agent: str | None) -> None:
    """Write tracekit.toml and a GitHub Actions workflow.

    Reads the project's source, runs none of it, and overwrites nothing.
    """
    from tracekit.nightly.init import set_up
    from tracekit_replay.evaluators.unchecked import unchecked_answers, unchecked_note
    from tracekit_replay.goldens.files import load_goldens

    def only_reads(tool: str) -> bool:
        can_ask = sys.stdin.isatty() and sys.stdout.isatty() and not as_json
        return can_ask and agrees(f"Does {tool} only read, so that it may run when a call has no recording?")

    result = set_up(project.overridden(agent=agent), only_reads)
    for path in result.written:
        say(f"Wrote {os.path.relpath(path)}", fg="green")
    for path in result.kept:
        say(f"Kept {os.path.relpath(path)}, which was there already")
    if result.agent:
        say(f"The agent is {result.agent}.")
    if result.intercept:
        say(f"Check that `intercept` lists all its tools, and nothing else: {', '.join(result.intercept)}")
    if result.named_as_reads:
        say(f"These tools are taken to change nothing, by their names: {', '.join(result.named_as_reads)}")
        say("A trial that skips one can still pass. Confirm or correct `read_only` in tracekit.toml.")
    for edit in result.to_edit:
        say(f"To do: {edit}", fg="yellow")
    goldens = load_goldens(project.goldens_folder).values()
    if unchecked := unchecked_answers(goldens, project.settings, project.suite):
        say(unchecked_note(unchecked), fg="yellow")
    secrets = ", ".join([*result.secrets, "REGRESSION_WEBHOOK_URL"])
    say("\nNext:", bold=True)
    program = f"python {shlex.quote(result.script)}" if result.script else "YOUR COMMAND"
    say(f"  tracekit run -- {program:<23}  record the agent while you use it")
    say("  tracekit promote --sample 20 --review    turn good traces into goldens")
    say("  tracekit baseline                        measure how often each golden passes")
    say("  tracekit replay                          what the workflow runs each night")
    say("  tracekit alert --test                    try the webhook in REGRESSION_WEBHOOK_URL")
    say(f"Then commit the files, and give the repository these secrets: {secrets}")
    if as_json:
        emit(result)
