"""Header detection, and the mapping of column names to concepts by the vocabulary in `column-names.toml`.

A concept is a language-independent meaning of a word: "Kundennummer" has the concepts `customer` and `number`.
"""

import re
import statistics
import tomllib
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.files import COLUMN_NAMES_PATH

VOCABULARY = tomllib.loads(COLUMN_NAMES_PATH.read_text(encoding="utf-8"))
UNKNOWN_CONCEPT = "?"
"""The concept of every word that is not in the vocabulary."""
HEADER_SEARCH_ROWS = 100
"""The header must be within this many rows of the start of a table."""

_FILLER_CONCEPT = "filler"
_MAX_NAME_LENGTH = 100
_MAX_INSPECTED_COLUMNS = 1000
# A unit in brackets, as in "Price (EUR)", or a RecBole type, as in "price:float".
_NAME_SUFFIX = re.compile(r"(?<=\w)\s*[(\[].*[)\]]\s*$|:(token|float)(_seq)?$")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NUMBER_PATTERN = re.compile(r"\W*\d[\W\dE]*")
_DATE_PATTERN = re.compile(r"\d[-/.]\w+[-/.]\d|\d [A-Za-z]{3,9},? \d|[A-Za-z]{3} \d\d?, \d")


class Header(NamedTuple):
    """The result of `find_header`.

    Attributes:
        names: The column names. They are 1-based positions if the table has no header row, and absent if it is blank.
        first_data_row: The index of the first row after the header.
        known_name_count: How many of the names are in the vocabulary or in `--columns`.
    """

    names: list[str]
    first_data_row: int
    known_name_count: int


class _RowProfile(NamedTuple):
    """The non-empty cells of a row, and how many of them look like a number or a date."""

    cells: list[str]
    value_count: int


def tokenize_name(name: str) -> list[str]:
    """Split a column name into lowercase tokens, without accents, punctuation, or a unit or type suffix."""
    name = _NAME_SUFFIX.sub("", name[:_MAX_NAME_LENGTH]).replace("#", " no ")
    decomposed = unicodedata.normalize("NFKD", name)
    unaccented = "".join(character for character in decomposed if not unicodedata.combining(character))
    return re.findall(r"[^\W_]+", _CAMEL_CASE_BOUNDARY.sub(" ", unaccented).casefold())


def _index_words(section: str) -> dict[str, str]:
    return {tokenize_name(word)[0]: concept for concept, words in VOCABULARY[section].items() for word in words.split()}


_LEGACY_CONCEPT_BY_WORD = _index_words("words")
_CONCEPT_BY_WORD = _LEGACY_CONCEPT_BY_WORD | _index_words("added_words")
_RANK_BY_WORD = {word: rank for rank, word in enumerate(_CONCEPT_BY_WORD)}


def get_name_concepts(name: str, *, is_legacy: bool = False) -> set[str]:
    """Return the concepts of the words in a column name, ignoring filler words such as "of".

    Args:
        name: The column name.
        is_legacy: Whether to use the vocabulary of `--reader-version 1`.
    """
    concept_by_word = _LEGACY_CONCEPT_BY_WORD if is_legacy else _CONCEPT_BY_WORD
    return {concept_by_word.get(word, UNKNOWN_CONCEPT) for word in _split_name(name)} - {_FILLER_CONCEPT}


def get_name_rank(name: str) -> tuple[int, list[int]]:
    """Return a sort key that prefers names with fewer words, and then words that come earlier in the vocabulary."""
    words = _split_name(name)
    return len(words), sorted(_RANK_BY_WORD.get(word, 0) for word in words)


def _split_name(name: str) -> list[str]:
    tokens = tokenize_name(name)
    # The joined tokens are tried first, because a vocabulary word can span tokens, as in "Stock Code".
    words = list(_split_compound("".join(tokens)))
    if not words:
        for token in tokens:
            words.extend(_split_compound(token) or [token])
    return words


@lru_cache(maxsize=4096)
def _split_compound(text: str) -> tuple[str, ...]:
    """Split a compound such as "ordernumber" into vocabulary words, longest first. Return () if that is impossible."""
    if text in _CONCEPT_BY_WORD:
        return (text,)
    for end in range(len(text) - 1, 0, -1):
        prefix, suffix = text[:end], text[end:]
        if prefix in _CONCEPT_BY_WORD and _split_compound(suffix):
            return (prefix, *_split_compound(suffix))
    return ()


def contains_date(text: str) -> bool:
    """Return whether `text` contains something in the shape of a date."""
    return _DATE_PATTERN.search(text) is not None


def find_header(rows: Sequence[Sequence[object]], settings: DataSettings) -> Header:
    """Find the header among the first rows of a table, skipping title rows and blank rows.

    Args:
        rows: The cells of the first `HEADER_SEARCH_ROWS` rows.
        settings: The names in its `columns` option count as known names.
    """
    profiles = [_profile_row(row) for row in rows]
    widths = [len(profile.cells) for profile in profiles if profile.cells]
    if not widths:
        return Header([], first_data_row=0, known_name_count=0)
    table_width = statistics.mode(widths)

    candidates = _find_header_candidates(profiles, table_width, set(settings.roles.values()))
    if not candidates:
        return _build_positional_header(rows, profiles, table_width)

    def rank_candidate(row_index: int) -> tuple[int, int]:
        # A single known word is no evidence, since titles often have one.
        known_name_count = candidates[row_index] if candidates[row_index] > 1 else 0
        return known_name_count, len(profiles[row_index].cells)

    header_row = max(candidates, key=rank_candidate)
    return Header([str(cell).strip() for cell in rows[header_row]], header_row + 1, candidates[header_row])


def _profile_row(row: Sequence[object]) -> _RowProfile:
    texts = (str(cell).strip() for cell in row[:_MAX_INSPECTED_COLUMNS])
    cells = [text for text in texts if text]
    return _RowProfile(cells, sum(1 for cell in cells if _NUMBER_PATTERN.fullmatch(cell) or contains_date(cell)))


def _find_header_candidates(
    profiles: Sequence[_RowProfile], table_width: int, user_names: Collection[str]
) -> dict[int, int]:
    """Return the number of known names in each row that could be the header, by row index."""
    candidates = {}
    for row_index, (cells, value_count) in enumerate(profiles):
        # The search stops at the first data row, so that no data is skipped as if it were a title.
        if len(cells) >= max(table_width, 3) and value_count > 1:
            break
        known_name_count = sum(name in user_names or _is_known_name(name) for name in set(cells))
        is_full_row_of_text = len(cells) >= table_width and value_count == 0
        if is_full_row_of_text or known_name_count > 2 * value_count + 1:
            candidates[row_index] = known_name_count
    return candidates


@lru_cache(maxsize=4096)
def _is_known_name(name: str) -> bool:
    concepts = get_name_concepts(name)
    return bool(concepts) and UNKNOWN_CONCEPT not in concepts


def _build_positional_header(
    rows: Sequence[Sequence[object]], profiles: Sequence[_RowProfile], table_width: int
) -> Header:
    """Name the columns by position, and start the data at the first row that is wider than a title."""

    def is_data_row(row_index: int) -> bool:
        # Empty cells count towards the width only in a row that contains a number or a date.
        cells = rows[row_index] if profiles[row_index].value_count else profiles[row_index].cells
        return len(cells) >= min(table_width, 3)

    first_data_row = next(filter(is_data_row, range(len(rows))))
    names = [str(position) for position in range(1, len(rows[first_data_row]) + 1)]
    return Header(names, first_data_row, known_name_count=0)
