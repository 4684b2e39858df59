"""From the readings of single spans to the trajectory of a run. `runs` is the way in."""
