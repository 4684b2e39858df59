"""Telling people about trouble, through a webhook."""
