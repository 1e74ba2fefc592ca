"""Product lookup by name."""

from dataclasses import replace

import pytest

from tcnbr_tui.errors import NotFoundError
from testkit.stores import make_store

PRICES = dict.fromkeys("abcde", 1)
CATALOGUE = replace(
    make_store([(0, "ann", product_id) for product_id in PRICES], PRICES).catalogue,
    names=["Green tea", "a", "Jam", "Jam", ""],
)


@pytest.mark.parametrize(("text", "expected"), [("Green tea", 0), ("a", 0), ("b", 1)])
def test_find_product_prefers_id_to_name(text, expected):
    assert CATALOGUE.find_product(text) == expected


@pytest.mark.parametrize(("text", "message"), [("Jam", "2 products have the name 'Jam'"), ("", "No product")])
def test_find_product_shared_or_empty_name_raises_not_found(text, message):
    with pytest.raises(NotFoundError, match=message):
        CATALOGUE.find_product(text)
