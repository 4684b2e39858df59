"""What credentials look like. The patterns are in RE2's syntax, whose searches take linear time."""

import re

SECRET_NAME_ENDINGS = (
    "password", "passwords", "passwd", "passphrase", "secret", "api key", "api keys", "secret key",
    "secret access key", "private key", "account key", "subscription key", "signing key", "encryption key",
    "access token", "refresh token", "id token", "auth token", "api token", "session token", "security token",
    "bearer token", "bot token", "private token", "authorization",
)  # fmt: skip
"""A value under a name that ends so is a credential, whatever it looks like."""

DOUBTFUL_NAME_ENDINGS = ("token", "cookie", "pwd", "credential", "credentials", "access key", "amz signature")
"""These also name ordinary things, so the value has to look random as well."""

ORDINARY_NAME = re.compile(
    r"(?:^| )(?:(?:reset|forgot|forgotten|change|has|is|needs|requires?) password|is secret"
    r"|(?:prior|pre|payment|return|work|travel|requires?) ?authorization"
    r"|(?:page|next|pagination|continuation|cursor|sync|resume|progress|idempotency|first) token)$"
)

# Each is (what stands before the credential and is kept, the credential).
FORMATS = (
    ("", r"sk-[\w-]{20,}"),  # OpenAI, Anthropic and others
    ("", r"(?:[sr]k_live|[sr]k_test|whsec)_[A-Za-z0-9]{16,}"),  # Stripe
    ("", r"(?:gh[pousr]_|hf_|gsk_|xai-|pplx-|npm_|r8_|shpat_)[A-Za-z0-9]{30,}"),
    ("", r"(?:github_pat_|glpat-|lsv2_(?:pt|sk)_|tvly-|pypi-AgE|GOCSPX-|ya29\.)[\w-]{20,}"),
    ("", r"(?:xox[abeprs]|xapp)-\d[\w-]{9,}"),  # Slack
    ("", r"A[KS]IA[A-Z0-9]{16}\b"),  # AWS
    ("", r"AIza[\w-]{35}"),  # Google
    ("", r"SG\.[\w-]{20,}\.[\w-]{20,}"),  # SendGrid
    ("", r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*"),  # JSON Web Tokens
    (r"(?i:bearer) +", r"(?:[\w.~+/-]{20,}|[\w.~+/-]{5,}\d[\w.~+/-]*|[\w.~+/-]*\d[\w.~+/-]{5,})=*"),
    (
        r"hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/",
        r"[\w/-]{20,}",
    ),
)
PRIVATE_KEY_START = r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
PRIVATE_KEY = PRIVATE_KEY_START + r"(?:(?s:.*?)-----END [A-Z ]*-----|(?s:.*))"
URL_PASSWORD = r"""(:\\*/\\*/[^\s:/@"']*:)[^\s/?#"']+(@)"""

# What follows a name in text that is not JSON as a whole: prose, YAML, a URL, a repr, or JSON that was cut off.
_SIGN = r"""(\\*["']?[ \t]*(?:=>|[:=])[ \t]*| is:? )"""
_QUOTED = r"""\[?[bu]?(?:"((?:[^"\\\n]|\\.)*)|'((?:[^'\\\n]|\\.)*)|\\+"([^"\\\n]*))"""
_BARE = r"""(?:(?:bearer|basic|token) )?(?:\[masked\]|[^\s"'\\,;&(){}<>\[\]=])[^\s"'\\,;&(){}<>\]]*"""
ASSIGNMENT = f"{_SIGN}(?:{_QUOTED}|(?P<bare>{_BARE}))"


def name_pattern(ending: str) -> str:
    """Fits `api key` to api_key, apiKey, API-KEY and the like."""
    return "[ _.-]?".join(map(re.escape, ending.split()))


def words_of(name: str) -> str:
    """`X-Api-Key`, `xApiKey` and `x_api_key` all give `x api key`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name))).lower()


def looks_random(text: str, shortest: int) -> bool:
    """No word, sentence, path, date or amount: it mixes letters with digits or signs."""
    first = text.partition(";")[0]
    mixed = re.search(r"[A-Za-z]", first) and re.search(r"[\d=!@#$%^&*+]", first)
    return len(text) >= shortest and bool(mixed) and not re.search(r"\s|^[/~]|://", first)
