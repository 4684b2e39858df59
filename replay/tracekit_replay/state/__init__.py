"""Checks of what really happened in the application."""
