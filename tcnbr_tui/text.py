"""Escaping of users' text for terminals and spreadsheets, and small text formatters."""

import re
from collections.abc import Sequence

# Unicode's noncharacters. U+FFFE and U+FFFF are also invalid in XML, and thus in an SVG screenshot.
_NONCHARACTERS = "\ufdd0-\ufdef" + "".join(chr(plane << 16 | code) for plane in range(17) for code in (0xFFFE, 0xFFFF))
_CONTROL_CHARACTERS = re.compile(
    f"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff{_NONCHARACTERS}]"
)
_PARTIAL_BLOCKS = " ▏▎▍▌▋▊▉"


def escape_control_characters(text: str) -> str:
    """Replace control characters, bidirectional overrides, surrogates and noncharacters with backslash escapes."""
    return _CONTROL_CHARACTERS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_spreadsheet_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula else text


def render_bar(share: float, width: int) -> str:
    """Return a bar of `width` cells that is filled to `share`, clamped to 0 to 1, in eighths of a cell."""
    full_cells, eighths = divmod(round(8 * width * min(max(share, 0), 1)), 8)
    return ("█" * full_cells + _PARTIAL_BLOCKS[eighths])[:width].ljust(width)


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or regular plural of `noun`, as in "1,200 trips"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def join_words(words: Sequence[str], conjunction: str = "and") -> str:
    """Join `words` as an English enumeration, as in "a, b and c"."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"
