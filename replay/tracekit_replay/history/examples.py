"""Queries to start from."""

import re
from importlib.resources import files


def example_queries() -> dict[str, str]:
    """SQL by title."""
    text = (files(__package__) / "examples.sql").read_text("utf-8")
    return dict(re.findall(r"^-- ([^\n]+)\n(.+?);$", text, re.MULTILINE | re.DOTALL))
