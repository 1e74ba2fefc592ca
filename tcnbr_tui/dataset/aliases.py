"""Pronounceable labels, such as Kelvo-3, for products that have only a barcode.

Each category is assigned a pseudoword, and its products are numbered in ID order. An alias therefore depends only on
the catalogue, and leaks nothing about sales.
"""

import re
from collections import defaultdict
from functools import cached_property
from itertools import filterfalse

import numpy as np

from tcnbr_tui.arrays import Ints, InvertedIndex
from tcnbr_tui.files import BUNDLED_DATA

ALIAS_PATTERN = re.compile(r"\b([A-Za-z]{3,5})-([1-9][0-9]{0,4})\b")
_MAX_ALIAS_LENGTH = 9
_MAX_WORD_LENGTH = 5


class AliasTable:
    """Maps product indices to aliases and back.

    Args:
        product_ids: All product IDs, sorted.
        categories: The category index of each product, negative for none. Uncategorised products get one word each,
            or share words if there are too few.
    """

    def __init__(self, product_ids: list[str], categories: Ints) -> None:
        words_by_length = _load_words_by_length()
        self._groups = _assign_groups(categories, word_count=len(words_by_length[_MAX_WORD_LENGTH]))
        group_sizes = np.bincount(self._groups)
        self._members = InvertedIndex(self._groups, len(group_sizes))
        self._numbers = np.empty_like(self._groups)
        self._numbers[self._members.entries] = np.arange(len(categories)) + 1
        self._numbers -= self._members.offsets[self._groups]
        # IDs take precedence over aliases in lookups, so a word that starts an ID is skipped.
        id_prefixes = {product_id.partition("-")[0] for product_id in product_ids if "-" in product_id}
        unused_words = {
            length: filterfalse(id_prefixes.__contains__, words) for length, words in words_by_length.items()
        }
        word_lengths = (min(_MAX_WORD_LENGTH, _MAX_ALIAS_LENGTH - len(f"-{size}")) for size in group_sizes.tolist())
        self._words = [next(unused_words[length], "") if length in unused_words else "" for length in word_lengths]

    def get_alias(self, product: int) -> str:
        """Return the alias of `product`, or an empty string if the catalogue exhausted the word list."""
        word = self._words[self._groups.item(product)]
        return f"{word}-{self._numbers.item(product)}" if word else ""

    def list_aliases(self) -> list[str]:
        """Return the alias of every product. This is much faster than repeated `get_alias` calls."""
        words = (self._words[group] for group in self._groups.tolist())
        return [f"{word}-{number}" if word else "" for word, number in zip(words, self._numbers.tolist(), strict=True)]

    def find_product(self, alias: str) -> int | None:
        """Return the index of the product with `alias`, ignoring case, or None if there is none."""
        match = ALIAS_PATTERN.fullmatch(alias)
        if match is None:
            return None
        group = self._group_by_word.get(match[1].capitalize())
        if group is None:
            return None
        members, number = self._members[group], int(match[2])
        return members.item(number - 1) if number <= len(members) else None

    @cached_property
    def _group_by_word(self) -> dict[str, int]:
        return {word: group for group, word in enumerate(self._words)}


def _load_words_by_length() -> defaultdict[int, list[str]]:
    """Return the words of each length, in the order of the file."""
    words_by_length = defaultdict(list)
    for word in (BUNDLED_DATA / "alias-words.txt").read_text(encoding="ascii").split():
        words_by_length[len(word)].append(word)
    return words_by_length


def _assign_groups(categories: Ints, word_count: int) -> Ints:
    """Return each product's category, with uncategorised products spread over the remaining words."""
    is_uncategorised = categories < 0
    uncategorised_count = is_uncategorised.sum()
    category_count = int(categories.max()) + 1
    group_size = 1 + uncategorised_count // max(word_count - category_count, 1)
    groups = categories.copy()
    groups[is_uncategorised] = category_count + np.arange(uncategorised_count) // group_size
    return groups
