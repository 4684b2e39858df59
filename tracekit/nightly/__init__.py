"""The nightly job: setting a project up for it, and carrying its history from runner to runner."""
