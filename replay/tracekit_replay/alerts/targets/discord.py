"""Discord's webhooks."""

import re
from typing import Any

import httpx

from tracekit_replay.alerts.alert import Alert

HOSTS = ("discord.com", "discordapp.com")
LONGEST_MESSAGE = 2000


def request(url: httpx.URL, alert: Alert) -> tuple[httpx.URL, dict[str, Any]]:
    text = "\n".join([f"**{_escaped(alert.title)}**", *map(_escaped, alert.lines)])
    link = f"\n<{alert.link}>" if alert.link else ""
    room = 2 * (LONGEST_MESSAGE - len(link))  # in bytes of UTF-16, where an emoji counts twice
    content = text.encode("utf-16-le")[:room].decode("utf-16-le", "ignore") + link
    # Without `wait`, Discord answers before it knows whether it could save the message.
    return url.copy_set_param("wait", "true"), {"content": content, "allowed_mentions": {"parse": []}}


def _escaped(line: str) -> str:
    return re.sub(r"[\\*_~`|]", r"\\\g<0>", line)
