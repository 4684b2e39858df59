"""Goldens in, verdict out: replay, scoring, the gate and drift."""
