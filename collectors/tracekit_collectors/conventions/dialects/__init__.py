"""One file for each convention, with a function `read(span, reading)`.

It is given the spans that have one of its `KEYS`, or whose name or scope begins with one of its `NAMES`."""
