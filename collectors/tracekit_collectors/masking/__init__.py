"""Replaces credentials with a marker before anything is written. Light enough for the recorder to import."""

from tracekit_collectors.masking.masker import Masker
from tracekit_collectors.masking.prose import MASK

__all__ = ["MASK", "Masker"]
