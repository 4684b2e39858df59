from pydantic import NonNegativeInt

from tracekit_collectors.settings import Section


class Expectations(Section):
    """What a case asks of a trial, beyond matching its golden."""

    min_sources: NonNegativeInt | None = None
