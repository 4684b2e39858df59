"""Spans in, tables out: receivers, importers, conventions and the store."""
