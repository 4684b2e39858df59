"""What changed, when, and why."""
