"""One file for each service: `HOSTS` that its webhooks live on, and `request(url, alert)`."""

import pkgutil
from importlib import import_module
from typing import Any, Protocol, cast

import httpx

from tracekit_replay.alerts.alert import Alert

DEFAULT = "text"


class Target(Protocol):
    HOSTS: tuple[str, ...]

    def request(self, url: httpx.URL, alert: Alert) -> tuple[httpx.URL, dict[str, Any]]: ...


def targets() -> dict[str, Target]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {name: cast(Target, import_module(f"{__name__}.{name}")) for name in names}


def target_for(host: str) -> str:
    serving = (
        name
        for name, target in targets().items()
        if any(f".{host}".endswith(f".{own}") for own in target.HOSTS)
    )
    return next(serving, DEFAULT)
