"""Microsoft Teams, through a workflow that a webhook request starts."""

from typing import Any

import httpx

from tracekit_replay.alerts.alert import Alert

HOSTS = ("logic.azure.com", "api.powerplatform.com")


def request(url: httpx.URL, alert: Alert) -> tuple[httpx.URL, dict[str, Any]]:
    title, *lines = (
        {"type": "TextBlock", "text": text, "wrap": True} for text in (alert.title, *alert.lines)
    )
    card = {
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [title | {"weight": "Bolder"}, *(line | {"spacing": "Small"} for line in lines)],
        "actions": [{"type": "Action.OpenUrl", "title": "Look further", "url": alert.link}]
        if alert.link
        else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return url, {"type": "message", "attachments": [attachment]}
