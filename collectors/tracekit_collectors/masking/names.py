"""What the name of an attribute, a JSON member or a variable says about the value under it."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache

_SECRET = (
    "password", "passwords", "passwd", "passphrase", "secret", "api key", "api keys", "secret key",
    "secret access key", "private key", "account key", "subscription key", "signing key", "encryption key",
    "access token", "refresh token", "id token", "auth token", "api token", "session token", "security token",
    "bearer token", "bot token", "private token", "authorization",
)  # fmt: skip
_DOUBTFUL = ("token", "cookie", "pwd", "credential", "credentials", "access key", "amz signature")
_ORDINARY = re.compile(
    r"(?:^| )(?:(?:reset|forgot|forgotten|change|has|is|needs|requires?)(?: my| your| the)? password"
    r"|is secret|(?:prior|pre|payment|return|work|travel|requires?) authorization"
    r"|(?:page|next|pagination|continuation|cursor|sync|resume|progress|idempotency) token)$"
)
LONGEST_NAME = 100
"""Only this much of a name's end is read."""


class Secrecy(IntEnum):
    NONE = 0
    IF_RANDOM = 1
    """The name is also used for ordinary things: a `token` may be a coin, or a piece of a word."""
    ALWAYS = 2

    def hides(self, text: str) -> bool:
        return self is Secrecy.ALWAYS or (
            self is Secrecy.IF_RANDOM and len(text) >= 12 and looks_random(text)
        )


class Names:
    """Names count by their last words, however those are joined: `db.password`, `X-Api-Key`, `myApiKey`."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = tuple(filter(None, map(_words, keys)))
        self._cached = lru_cache(maxsize=4096)(self._secrecy)
        endings = (*_SECRET, *_DOUBTFUL, *self._keys)
        self.pattern = "(?i:{})".format("|".join(ending.replace(" ", "[ _./:-]*") for ending in endings))
        """Finds the end of each name that has any secrecy."""

    def secrecy(self, name: str) -> Secrecy:
        return self._cached(name[-LONGEST_NAME:])

    def _secrecy(self, name: str) -> Secrecy:
        words = _words(name)
        if _ends_with(words, self._keys):
            return Secrecy.ALWAYS
        if not name[-1:].isalnum() or _ORDINARY.search(words):
            return Secrecy.NONE
        if _ends_with(words, _SECRET) or words.endswith("password"):
            return Secrecy.ALWAYS
        return Secrecy.IF_RANDOM if _ends_with(words, _DOUBTFUL) else Secrecy.NONE


def looks_random(text: str) -> bool:
    """Is no word, sentence, path, date or amount."""
    first = text.partition(";")[0]  # of several cookies
    mixed = re.search(r"[A-Za-z]", first) and re.search(r"[\d=!@#$%^&*+]|(?:[a-z][A-Z].{0,9}){4}", first)
    return bool(mixed) and not re.search(r"\s|^[/~]|://|^0x[0-9a-fA-F]{40}$", first)


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def _ends_with(words: str, endings: Iterable[str]) -> bool:
    return any(f" {words}".endswith((f" {end}", " " + end.replace(" ", ""))) for end in endings)
