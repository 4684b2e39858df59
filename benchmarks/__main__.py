"""Runs every benchmark and prints one table: python -m benchmarks [--full] [TOPIC…]"""

import argparse
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from benchmarks.measure import Figure, print_table

TOPICS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def figures(topics: list[str], full: bool) -> Iterator[Figure]:
    for topic in topics:
        yield from import_module(f"benchmarks.bench_{topic}").measure(full)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"of {', '.join(TOPICS)}; all by default")
    parser.add_argument("--full", action="store_true", help="the largest inputs, and the peers")
    options = parser.parse_args()
    print_table(figures(options.topics or TOPICS, options.full))
