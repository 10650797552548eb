"""Telling secrets from ordinary values, and hiding them in text."""

import json
import os
import re
from collections.abc import Callable
from functools import lru_cache

MASK = "[secret]"
SHORTEST_MASKED = 8  # shorter values are placeholders such as "none", and would match ordinary text

_SURELY_SECRET = re.compile(
    r"(password|passwd|passphrase|(api|access|secret|private)_?keys?|secret_key_base)$"
    r"|(^|_)(token|secret|credentials?|authorization|cookie|pass|pat)$|(?<!old)_pwd$"
)
# Not `primary`, `routing` or `hash`: Azure, PagerDuty and cookie libraries give real keys those names.
_NOT_A_SECRET_KEY = re.compile(
    r"(^|_)(sort|foreign|partition|range|index|cache|order|lookup|public|publishable|hot)_key$"
)
_PLACEHOLDERS = ("lm-studio", "not-needed", "not-required", "no-key-required")  # what local servers are given
_CONSONANT = "[b-df-hj-np-tv-xz]"
_UNSPEAKABLE = re.compile(f"{_CONSONANT}{{5}}|[jv]{_CONSONANT}|q[^ul]", re.IGNORECASE)
_LABEL = r"(?i:pass(?:word|wd|phrase)?|pwd|secret|token|api_?key|(?:access|secret|private)_key)"
_INTRODUCTION = rf"""(?:{_LABEL}\\?["']?[ \t]*(?:=>|[:=])[ \t]*|--{_LABEL} |\bBearer )"""


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).lower()


def is_secret_name(name: str) -> bool:
    name = _snake_case(name)
    return bool(_SURELY_SECRET.search(name) or (re.search("(^|_)key$", name) and not _NOT_A_SECRET_KEY.search(name)))


def is_secret(name: str, value: str) -> bool:
    """The name alone does not settle it: `SSH_KEY` may hold a path, and `LAYOUT_KEY` a plain word."""
    if not is_secret_name(name) or _is_path(value):
        return False
    return bool(_SURELY_SECRET.search(_snake_case(name))) or not (_is_ordinary(value) or _is_a_name(value))


def _is_a_name(value: str) -> bool:
    """Such as `my-project`, `customerId`, `todos_v2` or `ctrl+b`. Under a password's name, it may be a passphrase."""
    if re.fullmatch(r"(?i)((ctrl|cmd|alt|shift)[+-])+\w{1,9}", value):
        return True
    if value.startswith("sk-") or len(value) > 20:
        return False
    stem = re.sub(r"\.[a-z]{2,4}$", "", value)
    words = [re.sub(r"(?<=[a-z])\d\d?$", "", word) for word in re.split("[_/:+]", _snake_case(stem))]
    return len(words) <= 3 and all(_is_word(word) and not is_secret_name(word) for word in words)


def _is_path(value: str) -> bool:
    # A key in base64 may start with a slash, but it has no dot.
    is_rooted = value.startswith(("/", "~/", "./")) and "\n" not in value
    return is_rooted and ("." in value or os.path.exists(value))


def _is_ordinary(value: str) -> bool:
    """Whether it is a word or an identifier, such as `postgres` or `created_at`, and not a phrase or random letters."""
    words = re.split(r"[_.]", value)
    if len(words) > 1 and any(map(is_secret_name, words)):
        return False
    return value.lower() in _PLACEHOLDERS or (len(value) <= 20 and len(words) <= 3 and all(map(_is_word, words)))


def _is_word(word: str) -> bool:
    if not word.isalpha() or len(word) > 13 or word not in (word.lower(), word.upper(), word.capitalize()):
        return False
    return bool(re.search("[aeiouy]|^..?$", word, re.I)) and not _UNSPEAKABLE.search(word)


@lru_cache(16)
def masker(secrets: frozenset[str]) -> Callable[[str], str]:
    """A function that hides these secrets, also inside JSON strings.

    A password that is an ordinary word is hidden only where it stands as one: after a label, or in an address.
    """
    # A file of several lines, such as a PEM key, may be shown with something between them.
    lines = {line.strip() for secret in secrets if "\n" in secret for line in secret.splitlines()}
    values = sorted((value for value in secrets | lines if len(value) >= SHORTEST_MASKED), key=len, reverse=True)
    words = [value for value in values if _is_ordinary(value)]
    forms = [form for value in values if value not in words for form in (value, json.dumps(value)[1:-1])]
    forms = list(dict.fromkeys(forms))

    def mask(text: str) -> str:
        for form in forms:
            text = text.replace(form, MASK)
        for word in words:
            if word in text:
                text = _mask_word(word, text)
        return text

    return mask


def _mask_word(word: str, text: str) -> str:
    quote = r"""\\?["']""" if is_secret_name(word) else r"""\\?["']?"""  # a bare `password=password` is code
    word = re.escape(word)
    after_label = rf"({_INTRODUCTION}{quote}){word}(?![\w(\[-]|\.\w)"
    in_address = rf"(://[^\s:/@]{{0,200}}:){word}(?=@)"
    for pattern in (after_label, in_address):
        text = re.sub(pattern, rf"\1{MASK}", text)
    return text
