"""Recording never breaks the program: a fault of ours is a warning in the log."""

import functools
import logging

logger = logging.getLogger("tracekit")


@functools.lru_cache(maxsize=256)
def warn_once(message: str) -> None:
    logger.warning("tracekit: %s", message)


def describe(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
