"""The page. `routes` runs in the collector's HTTP process, and all else in its bounded workers."""
