"""Reading prose for its facts: the part of scoring that SQL has no functions for."""
