"""`pytest --tracekit` and the `tracekit_record` fixture.

Every pytest run beside tracekit loads this file, so the work is in `tracekit.testing`.
"""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from tracekit.testing.recording import Recorded


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("tracekit").addoption
    add("--tracekit", action="store_true", help="Replay the goldens, each as a test.")
    add("--tracekit-agent", metavar="AGENT", help="module:function, a command, or an http(s) URL.")
    add("--tracekit-runs", metavar="N", help="The most rounds of one trial a case (AGENT_REGRESSION_RUNS).")
    add("--tracekit-tools", metavar="HOW", help="recorded (default) or live.")
    add("--tracekit-match", metavar="MODE", help="How to compare a trial (default effects).")
    add(
        "--tracekit-mode", metavar="MODE", help="empirical (default), or contract to play the model back too."
    )
    add("--tracekit-suite", metavar="NAME", help="One of the [suites] in tracekit.toml.")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.tracekit and not config.option.help:
        from tracekit.testing.goldens import GoldenTests

        config.pluginmanager.register(GoldenTests(config))


@pytest.fixture
def tracekit_record() -> "type[Recorded]":
    """`with tracekit_record() as run:` records the block. Then `run.trajectory` is what the agent did."""
    from tracekit.testing.recording import Recorded

    return Recorded
