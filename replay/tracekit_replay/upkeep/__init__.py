"""Keeping the goldens in step with the tools and tables: what is outdated, what is missing, and drafts."""
