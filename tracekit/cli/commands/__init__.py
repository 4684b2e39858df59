"""One file for each subcommand. They import what is heavy only when they run, to keep --help quick."""
