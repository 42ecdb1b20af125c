"""Bringing text from slides, web pages and source code to one spelling. Line numbers are kept."""

import re
import unicodedata

_PLAIN = str.maketrans(
    dict.fromkeys("−–—‐‑‒﹣－", "-")
    | dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", " ")
    | dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060", "")
    | dict.fromkeys("⁄∕", "/")
    | dict.fromkeys("×·⋅", "*")
    | dict.fromkeys("…⋯⋮⋱", "...")
    | dict.fromkeys("“”", '"')
    | {"∞": "inf", "，": ",", "；": ";", "＋": "+", "\u2028": "\n"}
)
# After a digit it is a mixed number, and 1½ must not become 11/2.
_FRACTION_CHARACTER = re.compile(r"(?<!\d)[¼-¾⅐-⅞]")
# Excel's #N/A, #DIV/0! and #### are cells, and the % of "50 %" starts no comment either.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]|#+(?:[,;\t]|$)).*|(?:^ *%|(?<!\d)%(?= *[A-Za-z])|//).*", re.MULTILINE)


def plain_characters(text: str) -> str:
    """Replace typographic signs, odd spaces and line endings by their ASCII forms."""
    if not text.isascii():
        text = _FRACTION_CHARACTER.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text).translate(_PLAIN)
    if "\r" in text:
        text = re.sub(r"\r+\n?", "\n", text) if "\r\r\n" in text else text.replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(r"(?<=[\d.]) ?/ ?(?=-?[\d.])", "/", text) if "/" in text else text


def without_comments(text: str) -> str:
    # The search is slow, and in large files the only comment is usually a header.
    end = max(text.rfind("#"), text.rfind("%"), text.rfind("//") if "/" in text else -1)
    if end < 0:
        return text
    last_line, newline, rest = text[end:].partition("\n")
    return _COMMENT.sub("", text[:end] + last_line) + newline + rest


def blanked(match: re.Match[str]) -> str:
    """Replace a match by its line breaks alone."""
    return "\n" * match[0].count("\n")
