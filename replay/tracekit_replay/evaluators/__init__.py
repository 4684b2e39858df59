"""Structure checks, evaluators and judges."""
