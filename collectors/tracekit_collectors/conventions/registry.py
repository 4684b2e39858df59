"""Finding the conventions: the files in `dialects/`, then those that other packages add."""

import importlib
import logging
import pkgutil
from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points

from tracekit_collectors.conventions import dialects
from tracekit_collectors.conventions.reading import Reading
from tracekit_collectors.errors import TracekitError
from tracekit_collectors.spans import Span

ENTRY_POINT_GROUP = "tracekit.conventions"

Convention = Callable[[Span, Reading], None]

_log = logging.getLogger(__name__)


@cache
def conventions() -> dict[str, Convention]:
    """By name, in the order in which they apply. GenAI is first, since most others refine it."""
    names = [module.name for module in pkgutil.iter_modules(dialects.__path__)]
    names.sort(key=lambda name: (name != "genai", name))
    found = {name: importlib.import_module(f"{dialects.__name__}.{name}").read for name in names}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            found[entry.name] = entry.load()
        except Exception as error:
            raise TracekitError(
                f'The convention "{entry.name}" ({entry.value}) cannot be loaded: {error!r}. '
                "Mend or uninstall the package that adds it."
            ) from error
    return found


def apply_conventions(reading: Reading) -> None:
    span = reading.span
    for name, read in conventions().items():
        try:
            read(span, reading)
        except Exception as error:
            # One odd span must not hold up the ingest of all that follows it.
            reading.unreadable = f'the convention "{name}" failed on it with {error!r}'
            _log.debug("Span %s: %s", span.span_id, reading.unreadable, exc_info=True)
    if not isinstance(reading.name, str | None):
        reading.name = str(reading.name)
