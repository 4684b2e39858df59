"""A run from end to end: trials, grades, verdict, history."""
