"""Decoding what spans hold: values, messages and the bodies of providers."""
