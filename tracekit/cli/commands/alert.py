from pathlib import Path

import click

from tracekit.cli.options import json_option
from tracekit.cli.output import emit, say


@click.command("alert")
@click.option("--test", is_flag=True, help="Send a message that says it is a test.")
@click.option("--failed", is_flag=True, help="Say that the nightly job ended without a verdict.")
@json_option
def command(test: bool, failed: bool, as_json: bool) -> None:
    """Try the webhook, or report a job that could not run.

    The webhook is in REGRESSION_WEBHOOK_URL. `replay` and `drift --production` send their own alerts.
    """
    from tracekit_replay.alerts.alert import Alert, ci_link, project_name
    from tracekit_replay.alerts.webhook import deliver
    from tracekit_replay.run.checkout import read_checkout

    if test == failed:
        raise click.UsageError("Give either --test or --failed.")
    # No project is loaded: a broken tracekit.toml is one of the things to report.
    name = project_name(Path.cwd())
    if test:
        title, line = f"TEST: {name}", "tracekit's alerts will arrive here. Nothing is wrong."
    else:
        title, line = f"NOT CHECKED: {name}", "The nightly job ended without a verdict. Its log says why."
    if test or read_checkout(Path.cwd()).on_default_branch:
        form = deliver(Alert(title, [line], ci_link()))
        say(f"The webhook accepted an alert in the form `{form}`. Look whether it shows in the channel.")
    else:
        form = None
        say("No alert was sent: this is not the default branch.")
    if as_json:
        emit({"sent": bool(form), "format": form})
