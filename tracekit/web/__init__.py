"""The page. `routes` runs in the collector's HTTP process, and the views in its bounded workers."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")
