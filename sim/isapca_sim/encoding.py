"""Turns the bytes that people save into text. ftfy is imported late, since it takes 50 ms."""

import re


def decode(content: bytes) -> tuple[str, str]:
    """The text and the name of its encoding. Raises UnicodeDecodeError for damaged UTF-16."""
    from ftfy import guess_bytes

    text, encoding = guess_bytes(content)
    return text.removeprefix("\ufeff"), encoding


def is_unicode(encoding: str) -> bool:
    return encoding.startswith("utf")


def is_garbled(text: str, encoding: str) -> bool:
    """Whether `decode` has read another script as Western letters, as it does with GBK, Shift JIS or Windows-1251."""
    from ftfy.badness import is_bad

    # No Western word has four accented letters in a row.
    return not is_unicode(encoding) and bool(is_bad(text) or re.search("[^\0-\x7f]{4}", text))
