"""The process in which a Python agent runs its trials."""
