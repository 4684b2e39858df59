"""Runs inside the agent's process, so it loads neither DuckDB, pyarrow nor deltalake."""
