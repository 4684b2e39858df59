"""What the name of an attribute, a JSON member, a column or a variable says about the value under it."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache

_SECRET = (
    "password", "passwords", "passwd", "passphrase", "passcode", "authtok", "passwort", "kennwort", "senha",
    "mot de passe", "wachtwoord", "requirepass", "masterauth", "storepass", "keypass",
    "secret", "secrets", "api key", "api keys", "secret key",
    "secret access key", "private key", "account key", "subscription key", "signing key", "encryption key",
    "master key", "client key", "shared access key", "access token", "refresh token", "id token",
    "auth token", "api token", "session token", "security token", "bearer token", "bot token",
    "private token", "seed phrase", "recovery phrase", "recovery codes", "backup codes",
)  # fmt: skip
_ABBREVIATED = ("pass", "pwd", "pw", "psk")
_DOUBTFUL = (
    "authorization", "auth", "token", "cookie", "credential", "credentials", "access key", "amz signature",
    "salt", "pepper",
)  # fmt: skip
_COMMON = ("pass", "pw", "auth", "salt", "pepper")
# These follow a secret's name without changing what it holds, as in SECRET_KEY_BASE or API_KEY_2.
_QUALIFIER = (
    r"base(?:64)?|b64|data|value|string|text|plain(?:text)?|raw|hash|confirm(?:ation)?|old|new|primary"
    r"|secondary|prod(?:uction)?|staging|dev|test|live|v?\d\d?"
)
_QUALIFIED = re.compile(rf"(?: (?:{_QUALIFIER})|(?<=[a-z])\d){{1,2}}$")
_ORDINARY = re.compile(
    r"(?:^| )(?:(?:reset|forgot|forgotten|change|has|is|needs|requires?|show)(?: my| your| the)? password"
    r"|(?:is|top|pull|existing) secrets?|(?:prior|pre|payment|return|work|travel|requires?) authorization"
    r"|(?:boarding|day|season|first|second|single|multi) pass|old ?pwd"
    r"|(?:page|next|pagination|continuation|cursor|sync|resume|progress|idempotency|first|public key) token"
    r"|(?:idempotency|cache|sort|partition|foreign|public|pub|publishable|object|row|range|hash|dedupe?"
    r"|lookup|issue|project|file|s3|item|record|entity|unique|message|routing|shard|storage) key)$"
)
_TELLING_WORDS = "password|passwd|passphrase|secret|api[ _-]?key"
_TELLING = re.compile(rf"\b(?:{_TELLING_WORDS})\b")
ABOUT_A_SECRET = re.compile(
    r"(?i)(?:id|name|code|hash(?:er)?|sha\d*|ref|version|user|account|commit|fingerprint|request|arn|file|path"
    r"|algorithm|method|policy|status)s?$"
)
"""The end of a name or a word that announces an id or a place, which may look as random as a secret."""
_ACCOUNTS = r"db|database|\w*sql|pg|postgres|redis|smtp|mail|ftp|ssh|ldap|bind|admin|root|user|login"
_LOGIN = re.compile(rf"\b(?:{_ACCOUNTS}) ")
_JOINED = re.compile(rf"\b(?:{_ACCOUNTS})(?:pass|pwd?)$")
LONGEST_NAME = 100
"""Only this much of a name's end is read."""

_PLACEHOLDER = re.compile(
    r"\$\{\w+\}|\$[A-Z_]+|\$?\{\{[^{}]*\}\}|[#$]?\{[a-z_.]+\}|<[A-Za-z _-]+>|\*+|\.{3}|%\w|(?i:your)[_-]\D+"
    r"|\$[a-z]+(?:[A-Z_][a-z]+)*|\$\(.*\)|%\([a-z_]+\)s|%[A-Z_]+%"
)
_RESOURCE = re.compile(
    r"arn:aws\S+|(?!.*(?:secret(?!s/)|pass|change))[a-z]+\d?(?:[-/_](?:[a-z]+\d?|\d{1,4})){1,2}"
    r"|[a-z]+(?:/[a-z\d_-]+){2,}"
)
_SCHEME = re.compile(r"(?i:bearer|basic|token|digest|api-?key|bot|key|ssws|oauth) (?![a-z]+(?: |$))|AWS4-")
_NOT_GENERATED = re.compile(
    r"\s|^~|^[#*%]+[A-Za-z_-]+[*%]*$|^/[\w.-]+/|://|^0x[0-9a-fA-F]{40}$|\.[a-z]{2,7}$|^\d{4}-\d\d-\d\d|^\w+\(\d+\)$"
)
_GENERATED = re.compile(r"[=!@#$%^&*+]|\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]|[a-z]\d{3}|(?:[a-z][A-Z].{0,9}){4}")


class Secrecy(IntEnum):
    """How sure a name makes it that the value is a secret. The value itself settles the rest."""

    NONE = 0
    IF_RANDOM = 1
    """The name is also used for ordinary things: a `token` may be a coin, and `authorization` a decision."""
    IF_MIXED = 2
    """The value may be a password that somebody chose, but a plain word is more likely something else."""
    UNLESS_RESOURCE = 3
    """Tools for vaults and clusters take a `secret` by its name, such as "staging-cache"."""
    ALWAYS = 4

    def hides(self, text: str) -> bool:
        if self is Secrecy.NONE or not text or _PLACEHOLDER.fullmatch(text):
            return False
        if self <= Secrecy.IF_MIXED:
            first = text.partition(";")[0]  # of several cookies
            is_random = len(text) >= 12 and _is_mixed(first) and _GENERATED.search(first)
            is_chosen = self is Secrecy.IF_MIXED and len(text) >= 6 and _is_mixed(text)
            return bool(is_random or is_chosen or _SCHEME.match(text))
        return self is Secrecy.ALWAYS or len(text) > LONGEST_NAME or not _RESOURCE.fullmatch(text)


class Names:
    """Names count by their last words, however those are joined: `db.password`, `X-Api-Key`, `myApiKey`."""

    KEY = r"(?:[[:alnum:]-][_. -](?i:key)|_(?i:pat)|[[:alnum:]]Key)"
    """Finds the end of a name such as MAILGUN_KEY. Most such names hold no secret."""
    HINTED = rf"(?i:{_TELLING_WORDS})[\w-]*"
    """Finds a name such as `secret_for_billing`."""
    COMMON = r"(?:(?i:pass|auth|salt|pepper)|[[:punct:]\s\x02](?i:pw)|[a-z]Pw)"
    QUALIFIERS = rf"(?i:[_.-]?(?:{_QUALIFIER})){{0,2}}"

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = tuple(filter(None, map(_words, keys)))
        self._cached = lru_cache(maxsize=4096)(self._secrecy)
        endings = {*_SECRET, *_ABBREVIATED, *_DOUBTFUL, *self._keys}
        self.pattern = f"(?:{_any_of(endings)}|{self.KEY})"
        """Finds the end of each name that has any secrecy."""
        self.distinct = (
            rf"(?:{_any_of(endings - {*_COMMON} | {*self._keys})}|(?i:(?:[_.-]|{_ACCOUNTS})(?:pass|pw)))"
        )
        """The same without `KEY` and `COMMON`, which would be found in most traces."""

    def secrecy(self, name: str) -> Secrecy:
        return self._cached(name[-LONGEST_NAME:])

    def _secrecy(self, name: str) -> Secrecy:
        words = _words(name)
        if _ends_with(words, self._keys):
            return Secrecy.ALWAYS
        words = _QUALIFIED.sub("", words)
        if not name[-1:].isalnum():
            return Secrecy.NONE
        # Other words in a name weaken it: `secret_for_billing` may hold a secret, or something about one.
        is_hinted = _TELLING.search(words) and not ABOUT_A_SECRET.search(words)
        # People choose passwords, so the one in `password_again` need not look random.
        hinted = Secrecy.IF_MIXED if "passw" in words else Secrecy.IF_RANDOM
        weakest = hinted if is_hinted else Secrecy.NONE
        if _ORDINARY.search(words):
            return weakest
        if name in ("secret", "secrets"):
            return Secrecy.UNLESS_RESOURCE
        if _ends_with(words, _SECRET) or words.endswith(("password", "passwd", "secret")):
            return Secrecy.ALWAYS
        if _ends_with(words, _ABBREVIATED) or _JOINED.search(words):
            if name in ("PASS", "Pass"):  # This is a test's result, or a ticket.
                return Secrecy.IF_RANDOM
            return Secrecy.ALWAYS if _LOGIN.search(words) or _JOINED.search(words) else Secrecy.IF_MIXED
        if _ends_with(words, _DOUBTFUL):
            # Headers and environment variables are written with capitals, and seldom hold anything else.
            return Secrecy.IF_MIXED if name[0].isupper() else Secrecy.IF_RANDOM
        return Secrecy.IF_RANDOM if words.endswith((" key", " pat")) or name == "--key" else weakest


@lru_cache(maxsize=4096)
def is_ordinary(name: str) -> bool:
    """Whether a name that ends as a secret's does is known to mean something else, as `page_token` is."""
    return bool(_ORDINARY.search(_words(name)))


def _any_of(endings: Iterable[str]) -> str:
    longest_first = sorted(endings, key=lambda ending: (-len(ending), ending))
    return "(?i:{})".format("|".join(ending.replace(" ", "[ _./:-]*") for ending in longest_first))


def _is_mixed(text: str) -> bool:
    """Whether the text mixes letters with digits or signs, and is no sentence, path or date."""
    is_mixed = re.search(r"[A-Za-z]", text) and (re.search(r"\d", text) or _GENERATED.search(text))
    return bool(is_mixed) and not _NOT_GENERATED.search(text)


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def _ends_with(words: str, endings: Iterable[str]) -> bool:
    return any(f" {words}".endswith((f" {end}", " " + end.replace(" ", ""))) for end in endings)
