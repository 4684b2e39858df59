"""Golden trajectories: their format, their files, and how traces become them."""
