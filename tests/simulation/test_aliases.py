"""Product aliases: their generation, and their use in commands and output."""

import json
import re

import pytest

from tcnbr_tui import open_cart, open_store, run_script
from tcnbr_tui.config.evaluation import EvaluationProtocol
from tcnbr_tui.errors import NotFoundError
from tcnbr_tui.evaluation.protocols import apply_protocol
from tcnbr_tui.files import BUNDLED_DATA
from testkit.stores import make_store

ALIAS_WORDS = (BUNDLED_DATA / "alias-words.txt").read_text(encoding="ascii").split()


def get_aliases_by_id(store):
    catalogue = store.catalogue
    return {product_id: catalogue.get_alias(product) for product, product_id in enumerate(catalogue.ids)}


def make_numbered_store(product_count, get_category=None, extra_ids=()):
    product_ids = [*(f"{number:08}" for number in range(product_count)), *extra_ids]
    categories = None
    if get_category is not None:
        categories = {product_id: str(get_category(index)) for index, product_id in enumerate(product_ids)}
    lines = [(day, "c", product_id) for day in (0, 1) for product_id in product_ids]
    return make_store(lines, dict.fromkeys(product_ids, 1), categories)


def assert_valid_aliases(store):
    aliases = list(get_aliases_by_id(store).values())
    assert len(set(aliases)) == len(aliases)
    assert all(len(alias) <= 9 and re.fullmatch(r"[A-Z][a-z]+-[1-9]\d*", alias) for alias in aliases)
    assert list(map(store.catalogue.find_product, aliases)) == list(range(len(aliases)))


def test_aliases_on_ta_feng_have_one_word_per_category(ta_feng):
    assert_valid_aliases(ta_feng)
    words = [alias.partition("-")[0] for alias in get_aliases_by_id(ta_feng).values()]
    categories = ta_feng.catalogue.categories.tolist()
    assert len(set(zip(words, categories, strict=True))) == len(set(words)) == len(set(categories))


def test_aliases_on_ta_feng_are_stable(ta_feng):
    """Lessons and teachers' notes refer to products by alias."""
    assert len(set(ALIAS_WORDS)) == len(ALIAS_WORDS) == 5102
    expected = {"4711271000014": "Dremu-5", "0034000101092": "Bliso-2", "4714981010038": "Gompo-9"}
    assert expected.items() <= get_aliases_by_id(ta_feng).items()


@pytest.mark.parametrize("protocol", [EvaluationProtocol.PAPER, EvaluationProtocol.TAIW])
def test_apply_protocol_preserves_aliases(ta_feng, protocol):
    filtered_store = apply_protocol(ta_feng, protocol)
    assert get_aliases_by_id(filtered_store).items() < get_aliases_by_id(ta_feng).items()
    assert filtered_store.catalogue.ids[filtered_store.catalogue.find_product("Dremu-5")] == "4711271000014"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("product_count", "get_category"),
    [
        (30, None),
        (12_000, None),
        (12_000, lambda index: "one"),
        (12_000, lambda index: index // 1500),
        (12_000, lambda index: index // 3),
    ],
)
def test_aliases_of_any_catalogue_are_short_and_unique(product_count, get_category):
    assert_valid_aliases(make_numbered_store(product_count, get_category))


def test_label_with_alias_words_exhausted_is_product_id():
    catalogue = make_numbered_store(5001, lambda index: f"{index:04}").catalogue
    assert catalogue.get_label(4999) == catalogue.get_alias(4999) != ""
    assert (catalogue.get_alias(5000), catalogue.get_label(5000)) == ("", "00005000")


def test_find_product_with_alias_shaped_id_returns_that_product():
    colliding_id = make_numbered_store(3).catalogue.get_alias(0)
    store = make_numbered_store(3, extra_ids=[colliding_id])
    assert_valid_aliases(store)
    assert store.catalogue.ids[store.catalogue.find_product(colliding_id)] == colliding_id


def test_alias_of_named_product_is_empty():
    assert set(get_aliases_by_id(open_store("example")).values()) == {""}
    assert "alias" not in open_cart("example", "#1").report()["list"][0]


def test_commands_accept_case_insensitive_alias(ta_feng):
    script = (
        "pin {0}\nexpect list has {0}\nunpin {0}\nshow why {0}\nadd {0} 2\nexpect item == {0}\ndelete {0}\nhide {0}"
    )

    def run_with_item(item):
        return run_script(open_cart(ta_feng, 12345, 3, scorer="blend"), script.format(item))

    events = run_with_item("4711271000014")
    assert run_with_item("Dremu-5") == run_with_item("dremu-5") == events
    assert events[2]["cart"] == [{"item": "4711271000014", "alias": "Dremu-5", "price": 10, "quantity": 2}]


@pytest.mark.parametrize("alias", ["Dremu-0", "Dremu-999", "Qqqqq-1", "Dremu"])
def test_find_product_with_unknown_alias_raises(ta_feng, alias):
    with pytest.raises(NotFoundError, match="No product"):
        ta_feng.catalogue.find_product(alias)


def test_labels_option_changes_table_but_not_json(cli):
    arguments = "replay", "--user", 12345, "--trip", 3, "--scorer", "personal"
    (entry,) = json.loads(cli(*arguments, "--format", "jsonl", "--labels", "id").stdout.splitlines()[1])["cart"]
    alias_table = cli(*arguments).stdout
    id_table = cli(*arguments, "--labels", "id").stdout
    assert entry["alias"] in alias_table
    assert entry["item"] not in alias_table
    assert entry["alias"] not in id_table
    assert entry["item"] in id_table
