"""[alerts] in tracekit.toml. The webhook's URL is a secret, so it comes from the environment."""

from tracekit_collectors.settings import Section


class AlertSettings(Section):
    quote_input: bool = False
    """Whole case ids, failure steps and reasons, all of which can quote what a user wrote."""
    page_url: str | None = None
    """Where people reach `tracekit serve`."""
