"""One file for each convention, with a function `read(span, reading)` that ignores foreign spans."""
