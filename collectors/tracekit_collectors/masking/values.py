"""Finds the value that belongs to a secret's name in text, whatever the syntax.

There are two rules. What is assigned to the name is its value, unless that is code. Failing that, the value
is the first of the next few words that looks like a secret. The looser the link, the more it must look so.
"""

import re

from tracekit_collectors.masking.names import ABOUT_A_SECRET, Names, Secrecy

WORDS_AHEAD = 6
"""How many words may stand between a name and a value that is not assigned to it."""
_JUDGED = 200  # A value is judged by its start, so that a long line of names takes linear time.

_ASSIGNMENT = re.compile(
    rb"""# In a list of names and values, the word "value" takes the name's place.
        # A comment and a few other members of the entry may come before it.
        (?P<listed>
          (?: ["']?(?::|\ \{)? (?:[ \t]+\#[^\n]{0,200}+)?
              (?:\r?\n[ \t]+(?!name|key|value|default)\w{1,20}\ *+[:=][^\n]{0,200}+){0,3}+ (?=\r?\n) )?
          (?:\\+[nrt]|</\w+>|[^\w.?!]){1,40}? (?i:(?:\w{1,12}:?)?value|default|(?<=<)string) )??
        (?: (?P<block> :[ \t]*[|>][+-]?[ \t]*\r?\n(?P<indent>[ \t]+) )
          | (?P<element> ["']?(?:\ [\w:]+="[^"<>]{0,200}")*>(?:<!\[CDATA\[)? )
          | (?:\\*["'])?\]?\*{0,2}[ \t]* (?::\ ?[\w\[\]]+(?:\ \|\ None)?\ (?==))?
            (?: =>|:[=-]|={1,3}|%3D|(?P<colon>:)(?!:) ) (?:\*\*)?[ \t]*
          | (?:\ is|\ was)?[ \t]+ (?=N?\\*["'])
          | (?P<option> [ ](?!-{0,2}(?i:value)|[ \t]{0,200}\#\ ) ) )""",
    re.VERBOSE,
)
_VALUE = re.compile(
    rb"""\[?[burN]? (?: "((?:[^"\\\n]|\\.)*+) | '((?:[^'\\\n]|\\.)*+) | \\++"([^"\\\n]*+) | `([^`\n]*+) )
       | (?P<bare> (?i:(?:bearer|basic|token)\ (?!--))?
           (?: \[masked\] | [^\s"'\\,;&(){}<>\[\]=] )
           (?: [^\s"'\\,;&)}\]] | [,;&)}\]](?![\w.-]{1,40}[=:]|[\s"'\\,;)}\]]|$) )*+ )""",
    re.VERBOSE,
)
_ELEMENT_TEXT = re.compile(rb"([^<\n]{1,4000}?)(?:\]\]>)?</")
_AFTER_A_STRING = re.compile(r"[\s),;+.]|\W$")
_MORE_WORDS = re.compile(rb" ++(?![#\r\n]|//|\Z)")
_CODE = re.compile(
    r"""(?i:null|none|nil|undef(?:ined)?|true|false|yes|no|[01]|str|string|text|required|optional|read|write|inherit|await|new
           |range|SecretStr)\??$
      | -+[A-Za-z][a-z-]*(?:=|$)|[$@%#][({]|\W+$
      | [$@*&:!]+[A-Za-z_]+\d?(?:$|[.:&(\[]|->)                    # $password, @options, *pointer
      | [A-Za-z_][\w.]{2,}(?:[(\[][\w.()\[\]=*$:>-]*$|::|->)          # a call, an item or a member
      | [A-Za-z_]+(?:\.[A-Za-z_]+)+$
      | [@~.]*/*[a-z_.-]+(?:/[a-z\d_.-]+)+$                   # a path""",
    re.VERBOSE,
)

_NEXT_WORD = re.compile(
    rb"""(?P<gap> (?:\\+[nrt]|</\w+>|\W){1,40}? )
         (?P<word> (?<=["'`])[^\s"'`\\,()\[\]<>]{6,400}+(?=\\*["'`])
                 | (?<!\\)[!@#$%^&*+/~-]{0,3}\w (?:[\w!@#$%^&*+/~-]|\.(?=\w)){0,400}+ )""",
    re.VERBOSE,
)
_LINE_BREAK = re.compile(rb"\n|\\n")
_LINE_END = re.compile(rb"""=*(?:\\*["'`][,;]?| \\+)?(?: ?[\r\n<}]|\\+[rn]|\Z)""")
_AWAITS_A_VALUE = re.compile(rb"[:=]| \\+(?:\r?\n|\\n)")
# What ends a sentence, a clause, a command or a URL's parameter. A name in an address has no value.
_OUT_OF_REACH = re.compile(rb"""[)"'`]*(?:[.?;]\s+\w|,\s+[A-Za-z]+\s|\s*&|\ \|\ |:?:/|[/@]\w)""")
_STARTS_CODE = re.compile(rb"[(\[]|::|(?<=-)>")
_CONSTANT = re.compile(r"\**[A-Z][A-Z\d]*(?:_[A-Z]+\d?)+\**")
_IS_ASSIGNED_TO = re.compile(rb"""\\*["']?\ ?=>?\ ?(?:[\w$]|\\*["'][^\s,;)}\]])|\\*["']:""")
_LINKS = re.compile(rb"is|was|be|now|to|of")


def secret_after(name: str, end: int, raw: bytes, names: Names) -> tuple[int, int] | None:
    """Where the secret stands in `raw`, if `name`, which ends at `end`, has one."""
    return _assigned(name, end, raw, names) or _nearby(names.secrecy(name), end, raw)


def _assigned(name: str, end: int, raw: bytes, names: Names) -> tuple[int, int] | None:
    sign = _ASSIGNMENT.match(raw, end)
    if not sign or (sign["option"] and not (name.startswith("-") or b"--" in sign[0])):
        return None
    if sign["indent"]:  # A block of YAML goes on for as long as its lines are indented.
        form = re.compile(rb"(.+(?:\n%b.+)*)" % sign["indent"])
    else:
        form = _ELEMENT_TEXT if sign["element"] else _VALUE
    if not (value := form.match(raw, sign.end(), sign.end() + (4000 if sign["element"] else _JUDGED))):
        return None
    span = value.span(value.lastindex or 0)
    text = raw[slice(*span)].decode(errors="replace")
    if value.lastgroup == "bare":
        # Code passes a variable on, as in connect(password=db_password).
        is_variable = not name.isupper() and re.fullmatch(r"[A-Za-z_]+", text) and names.secrecy(text)
        # "Reset your password: click here" is a sentence.
        is_sentence = sign["colon"] and " " not in text and bool(_MORE_WORDS.match(raw, span[1]))
        is_other = is_variable or is_sentence or _CODE.match(text)
    else:
        # A form has <label for="password">Your password</label>.
        is_label = sign["element"] and sign[0].startswith(b'"') and (" " in text or names.secrecy(text))
        is_other = is_label or _AFTER_A_STRING.match(text)
    if is_other or not names.secrecy(name).hides(text):
        return None
    whole = form.match(raw, sign.end()) or value
    return whole.span(whole.lastindex or 0)


def _nearby(secrecy: Secrecy, position: int, raw: bytes) -> tuple[int, int] | None:
    passed: list[bytes] = []
    while len(passed) <= WORDS_AHEAD and (found := _NEXT_WORD.match(raw, position)):
        gap, word, position = found["gap"], found["word"], found.end()
        is_class = gap == b"::" and not passed  # as in Password::min(8)
        # A second pass must not go on to the word after the secret.
        if word == b"masked" or is_class or _OUT_OF_REACH.match(raw, found.start()):
            return None
        text = word.decode(errors="replace")
        is_code = _CODE.match(text) or _CONSTANT.fullmatch(text) or _STARTS_CODE.match(raw, position)
        is_literal = not is_code and secrecy.hides(text)
        if _LINE_BREAK.search(gap):
            # On the line below, a value with others beside it is the first cell of a table's row.
            is_alone = (not passed or b":" in gap) and _LINE_END.match(raw, position)
            look = Secrecy.IF_MIXED if not passed and _AWAITS_A_VALUE.search(gap) else Secrecy.IF_RANDOM
            return found.span("word") if is_alone and is_literal and look.hides(text) else None
        if _IS_ASSIGNED_TO.match(raw, position) and len(word) < 20:
            return None
        if is_literal and _looks_secret(text, gap, passed):
            return found.span("word")
        passed.append(word)
    return None


def _looks_secret(text: str, gap: bytes, passed: list[bytes]) -> bool:
    """`passed` has the words between the name and `text`, and `gap` the signs just before it."""
    if gap in (b".", b"::") or (passed and ABOUT_A_SECRET.search(passed[-1].decode(errors="replace"))):
        return False
    is_linked = bool(passed and _LINKS.fullmatch(passed[-1]))
    if text.isdecimal():  # "My password is 20481", but not "password expiry is 86400".
        return len(text) >= 4 and (passed in ([b"is"], [b"was"]) or (not passed and b":" in gap))
    if all(len(word) == 1 for word in passed):
        return Secrecy.IF_MIXED.hides(text)
    if (is_linked or re.search(rb"""[:"'`]""", gap)) and not text.isupper():  # INC-20418 is a reference.
        return Secrecy.IF_MIXED.hides(text)
    return len(text) >= 20 and Secrecy.IF_RANDOM.hides(text)
