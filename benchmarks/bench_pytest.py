"""What the plugin adds to the start of a pytest run that does not use it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable

from benchmarks.measure import Figure, best_of, cpu_seconds, main


def measure(full: bool) -> Iterable[Figure]:
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with tempfile.TemporaryDirectory() as folder:

        def start(*options: str) -> float:
            command = [sys.executable, "-m", "pytest", "-q", *options]
            return best_of(
                lambda: subprocess.run(command, cwd=folder, env=environment, capture_output=True),
                1,
                cpu_seconds,
            )

        pairs = [(start(), start("-p", "tracekit")) for _ in range(40 if full else 15)]
    bare, loaded = (1000 * min(times) for times in zip(*pairs, strict=True))
    yield Figure("pytest's start with the plugin", loaded, "CPU ms", "without", bare, "under 20 ms more")


if __name__ == "__main__":
    main(measure)
