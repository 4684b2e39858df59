import re


def is_free_text(key: str, text: str) -> bool:
    return len(text.split()) >= 5


def changed_fact(golden: str, given: str) -> str | None:
    lost = set(re.findall(r"[\w-]*\d[\w-]*", golden)) ^ set(re.findall(r"[\w-]*\d[\w-]*", given))
    return f'differs in "{min(lost)}"' if lost else None
