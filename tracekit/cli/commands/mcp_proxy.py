import sys

import click


@click.command("mcp-proxy", context_settings={"allow_interspersed_args": False})
@click.option(
    "--json", is_flag=True, expose_value=False, help="Changes nothing: stdout carries MCP's own JSON."
)
@click.argument("server", nargs=-1, required=True, type=click.UNPROCESSED)
def command(server: tuple[str, ...]) -> None:
    """Record and play back the tools of a stdio MCP server.

    Give your client `tracekit mcp-proxy -- SERVER…` in place of the server's command.
    """
    from tracekit.recorder.mcp_proxy import run_proxy

    sys.exit(run_proxy(server))
