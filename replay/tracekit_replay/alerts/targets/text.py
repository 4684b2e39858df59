"""`{"text": …}`, which Mattermost, Google Chat, Rocket.Chat and most relays take."""

from typing import Any

import httpx

from tracekit_replay.alerts.alert import Alert

HOSTS = ()


def request(url: httpx.URL, alert: Alert) -> tuple[httpx.URL, dict[str, Any]]:
    return url, {"text": "\n".join(filter(None, [alert.title, *alert.lines, alert.link]))}
