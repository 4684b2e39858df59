"""Credentials that need no name: their own form, or their place in a command, gives them away.

All patterns are in RE2's syntax.
"""

_QUOTE = r"""\\*["']"""
_OPTIONS = r"(?: [^\n|;]*?)? "
_ARGUMENT = r"""[^\s"'\\$-][^\s"'\\]{2,}"""
_NO_PORT_OR_WORD = r"""[\w!@#%^&*+-]*(?:[A-Za-z][!@#%^&*+-]?\d|\d[A-Za-z])[^\s"'\\]*"""
_PASSWORD_COMMAND = r"(?:change|check|reset|set|update|verify)[_-](?:[a-z]+[_-])?password|\w+ passwd"

# Each is (what stands before the credential, the credential), and some have what stands after it too.
FORMATS: tuple[tuple[str, ...], ...] = (
    ("", r"sk-[\w-]{16,}"),  # OpenAI, Anthropic and others
    ("", r"(?:[sr]k_live|[sr]k_test|whsec)_[A-Za-z0-9]{16,}"),  # Stripe
    ("", r"(?:gh[pousr]_|hf_|gsk_|xai-|pplx-|npm_|r8_|shp(?:at|ss|ca)_|do[opr]_v1_|dapi)[A-Za-z0-9]{30,}"),
    ("", r"(?:lin_api_|ntn_|sbp_|dp\.(?:pt|st)\.|xkeysib-|PMAK-|AGE-SECRET-KEY-)[A-Za-z0-9][\w.-]{30,}"),
    ("", r"(?:github_pat_|gl(?:pat|rt|dt)-|lsv2_(?:pt|sk)_|tvly-|pypi-AgE|GOCSPX-|ya29\.)[\w-]{20,}"),
    ("", r"(?:hvs\.|glsa_|dckr_pat_|nvapi-|pcsk_|sntry[su]_|sb_secret_|ATATT3|sq0(?:atp|csp)-)[\w=-]{20,}"),
    ("", r"(?:xox[abeprs]|xapp)-\d[\w-]{9,}"),  # Slack
    ("", r"A[KS]IA[A-Z0-9]{16}\b"),  # AWS
    ("", r"AIza[\w-]{35}"),  # Google
    ("", r"SG\.[\w-]{20,}\.[\w-]{20,}"),  # SendGrid
    ("", r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*"),  # JSON Web Tokens
    (r"(?i:bearer) +", r"(?:[\w.~+/-]{20,}|[\w.~+/-]{5,}\d[\w.~+/-]*|[\w.~+/-]*\d[\w.~+/-]{5,})=*"),
    (r"hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/", r"[\w/-]{20,}"),
    (r"api\.telegram\.org/bot", r"\d+:[\w-]{30,}"),
    (r"[?&](?:sig|key)=", r"[A-Za-z0-9%]{24,}"),
    (rf"(?:mysql\w*|mariadb){_OPTIONS}-p(?:{_QUOTE})?", _ARGUMENT),
    (rf"(?:(?:sshpass|mongosh|(?:docker|podman|az|oc) login){_OPTIONS}-p ?)(?:{_QUOTE})?", _ARGUMENT),
    (rf"ssh-keygen{_OPTIONS}-[NP] (?:{_QUOTE})?", _NO_PORT_OR_WORD),
    (rf"redis-cli{_OPTIONS}-a (?:{_QUOTE})?", _ARGUMENT),
    (rf"curl{_OPTIONS}(?:-u|--user) (?:{_QUOTE})?[\w.@-]*:", _ARGUMENT),
    (rf"(?i:identified (?:with \w+ )?by ){_QUOTE}", r"""[^"'\\\n]+"""),
    (rf"(?:auth ?= ?|\w*Auth|login)\((?:{_QUOTE}[\w.@-]+{_QUOTE}|\w+), ?{_QUOTE}", _ARGUMENT),
    (r"(?i:set password for )\S+ = '", r"[^'\\\n]+"),
    (rf" -(?:[uUD]|-user(?:name)?) \S+ -[pPw] ?(?:{_QUOTE})?", _NO_PORT_OR_WORD),
    (rf"ConvertTo-SecureString (?:-String )?{_QUOTE}", _ARGUMENT),
    (rf"(?:{_PASSWORD_COMMAND}) (?:--[\w-]+ )?\S+ (?:{_QUOTE})?", _NO_PORT_OR_WORD),
    (r"htpasswd (?:-\w*(?:n\w*b|b\w*n)\w*|-\w*b\w* \S+) \S+ ", _ARGUMENT),
    (rf"echo (?:-n )?(?:{_QUOTE})?", _ARGUMENT, rf"(?:{_QUOTE})? ?\| ?(?:sudo -S|[\w ./-]*-password-stdin)"),
    (rf"echo (?:{_QUOTE})?\w+:", _ARGUMENT, rf"(?:{_QUOTE})? ?\| ?(?:sudo )?chpasswd"),
    (r"\w+:", r"""[^\s:"'\\]+""", r"@tcp\("),  # Go's address of a database
)
PRIVATE_KEY_START = r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
PRIVATE_KEY = PRIVATE_KEY_START + r"(?s:.*?)(?:-----END [A-Z ]*-----|$)"
URL_PASSWORD = r"""(:\\*/\\*/[^\s:/@"']*:)[^\s/?#"']+(@)"""
