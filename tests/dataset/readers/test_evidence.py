"""Tests that a role is accepted only if the values support it, and that the choices lead to the true shop."""

import random

import numpy as np
import pandas as pd
import pytest

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError
from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.errors import DataError

SEED_COUNT = 40
UNRECOGNISED_NAMES = {"product_id": "meal_id", "name": "meal_name"}


def compute_totals(shop):
    return shop.quantity * shop.unit_price


def make_shares(shop):
    return np.resize([0, 0.1, 0, 0.25, 0], len(shop))


QUESTION_CASES = {
    "placeholder barcode": (
        lambda shop: shop.rename(columns=UNRECOGNISED_NAMES).assign(bar_code="NA"),
        "product=meal_id",
    ),
    "constant SKU": (lambda shop: shop.rename(columns=UNRECOGNISED_NAMES).assign(sku="4001"), "product=meal_id"),
    "mostly empty barcode": (
        lambda shop: shop.assign(barcode=shop.name.map({"Tea": "4001"})).rename(columns=UNRECOGNISED_NAMES),
        "product=meal_id",
    ),
    "item is a group": (
        lambda shop: shop.drop(columns="product_id").rename(columns={"category": "item", "name": "meal_name"}),
        "product=meal_name",
    ),
    "IDs shared by groups": (lambda shop: shop.assign(product_id=shop.category), "product=product_id+name"),
    "placeholder customer": (lambda shop: shop.rename(columns={"customer": "who"}).assign(card="0"), "customer=who"),
    "unknown quantity": (lambda shop: shop.rename(columns={"quantity": "Kpl"}), "quantity=Kpl"),
    "vague quantity": (lambda shop: shop.rename(columns={"quantity": "No."}), "quantity=No."),
    "unknown basket": (lambda shop: shop.rename(columns={"order_id": "Kuitti"}), "basket=Kuitti"),
    "unknown total without quantity": (
        lambda shop: shop.assign(Summa=compute_totals(shop)).drop(columns="quantity"),
        "total=Summa,unit-price=unit_price",
    ),
    "unknown status": (
        lambda shop: pd.concat([shop.assign(Tila="ok"), shop[:3].assign(Tila="cancelled")]),
        "status=Tila",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("transform", "columns"), QUESTION_CASES.values(), ids=QUESTION_CASES)
def test_infer_roles_doubtful_column_first_choice_gives_true_shop(
    shop, open_with_first_choices, list_receipts, transform, columns
):
    store, flags = open_with_first_choices(transform(shop))
    assert (flags, list_receipts(store)) == ([f"--columns {columns}"], list_receipts(open_store(shop)))


def test_infer_roles_unrelated_numbers_raise_no_question(shop):
    lines = shop.drop(columns="quantity").assign(
        seq2=shop.groupby("order_id").cumcount() + 1,
        hh=shop.order_id % 12 + 8,
        yrs=shop.customer.str[1].astype(int) * 5 + 20,
        shelf=shop.product_id - 90,
        reordered=np.resize([0, 1, 1], len(shop)),
        cashier_name=(shop.order_id % 5).map(str) + "x",
    )
    assert set(open_store(lines).purchases.item_quantity) == {1}


def test_infer_roles_total_settles_unknown_quantity_and_discount(shop, list_receipts):
    lines = shop.assign(total=compute_totals(shop), Kpl=shop.quantity, Ale=make_shares(shop)).drop(columns="quantity")
    store = open_store(lines)
    assert (store.reading_report.columns["quantity"], list_receipts(store)) == ("Kpl", list_receipts(open_store(shop)))


@pytest.mark.parametrize(("name", "role"), [("quantity", "quantity"), ("order_id", "basket"), ("total", "total")])
def test_infer_roles_empty_recognised_column_raises_question(shop, open_with_first_choices, name, role):
    assert open_with_first_choices(shop.assign(**{name: None}))[1] == [f"--columns {role}="]


def test_infer_roles_empty_optional_column_adds_note(shop):
    assert "'category' has no values, so it is not the category." in open_store(shop.assign(category=None)).how_read


def test_infer_roles_rare_shared_id_adds_note(shop):
    rare_lines = shop[shop.name == "Tea"][:2].assign(name="Saw", unit_price=40)
    notes = open_store(pd.concat([shop, shop, shop, rare_lines])).reading_report.notes
    assert "the ID '101' is both 'Tea' and 'Saw'" in notes[0]


def test_infer_roles_samples_customers_with_high_ids():
    """Only the customers after the first 40,000 lines buy several units."""
    rows = np.arange(70_000)
    quantities = np.where(rows < 40_000, 1, 1 + rows * rows % 7)
    lines = {
        "date": "2025-01-01",
        "customer": 10**6 + rows // 5,
        "product": rows % 11,
        "unit price": 2,
        "n": quantities,
    }
    with pytest.raises(AmbiguousDataError, match="'n' could be the quantity"):
        open_store(pd.DataFrame(lines))


DISCOUNT_CASES = {
    "Discount %": (lambda shares, totals: shares * 100, []),
    "discount_rate": (lambda shares, totals: shares, []),
    "Rabatt": (lambda shares, totals: [f"{share:.0%} off" for share in shares], []),
    "discount_amount": (lambda shares, totals: shares * totals, []),
    "coupon": (lambda shares, totals: -shares * totals, ["--discount-is amount"]),
    "pct_off": (lambda shares, totals: shares * 100, ["--columns discount=pct_off"]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", DISCOUNT_CASES)
def test_discount_any_kind_lowers_what_was_paid(shop, open_with_first_choices, list_receipts, name):
    make_cells, expected_flags = DISCOUNT_CASES[name]
    shares, totals = make_shares(shop), compute_totals(shop)
    store, flags = open_with_first_choices(shop.assign(**{name: make_cells(shares, totals)}))
    expected_store = open_store(shop.assign(total=totals * (1 - shares)))
    assert (flags, list_receipts(store)) == (expected_flags, list_receipts(expected_store))


def test_discount_amount_on_whole_prices_keeps_cents(shop):
    lines = shop[:1].assign(unit_price=5, quantity=2, discount=0.2)
    assert open_store(lines, discount_is="amount").catalogue.prices.tolist() == [490]


def test_discount_beside_gross_total_adds_note(shop):
    store = open_store(shop.assign(discount=make_shares(shop), total=compute_totals(shop)))
    assert "pass --columns unit-price=unit_price,discount=discount" in store.reading_report.notes[0]


def test_discount_out_of_range_is_rejected(shop):
    with pytest.raises(DataError, match="is over 1, the limit under --discount-is share"):
        open_store(shop.assign(discount=make_shares(shop) * 100), discount_is="share")


@pytest.mark.parametrize(
    ("cola_columns", "options", "expected_price"),
    [
        ({"unit_price": 0.21}, {}, 0.21),
        ({"unit_price": 0.21, "total": 25.55}, {}, 0.18),
        ({"unit_price": 0.0125}, {}, 1.8),
        ({"unit_price": 20, "total": 2.88}, {}, 2.88),
        ({"unit_price": 0.02, "unit": "g"}, {}, 2.88),
        ({"unit_price": 0.02}, {"weighed": "107"}, 2.88),
        ({"unit_price": 0.0125}, {"weighed": "none"}, 0.0125),
    ],
)
def test_weighed_large_quantity_needs_evidence(shop, summarize_store, cola_columns, options, expected_price):
    others = shop[shop.name != "Cola"]
    lines = pd.concat([others.assign(total=compute_totals(others)), shop[shop.name == "Cola"].assign(quantity=144)])
    for name, value in cola_columns.items():
        lines.loc[lines.name == "Cola", name] = value
    store = open_store(lines, **options)
    assert summarize_store(store, ["prices"])["prices"]["Cola"] == expected_price
    assert ("107 (Cola)" in " ".join(store.how_read)) == (expected_price > 1)


def test_weighed_unknown_id_is_rejected(shop):
    with pytest.raises(DataError, match=r"has the ID '9' \(--weighed\)"):
        open_store(shop, weighed="101,9")


SYNONYMS = {
    "order_id": ["Receipt No", "TXN_ID", "invoice"],
    "date": ["Order Date", "TRX_DT", "timestamp"],
    "customer": ["LYLTY_CARD_NBR", "user_id", "Kundennummer"],
    "product_id": ["SKU", "PROD_NBR", "ITM_CD"],
    "name": ["Description", "item name"],
    "category": ["Department", "CAT"],
    "quantity": ["QTY", "counts", "Units Sold"],
    "unit_price": ["Price Each", "UNIT_PRC", "price"],
    "total": ["TOT_SALES", "Line Total", "revenue"],
}


def mutate_columns(shop, rng):
    """Rename, reorder, drop and add columns, leaving enough of them to determine the shop."""
    shop = shop.assign(total=compute_totals(shop))
    redundant_groups = (["product_id", "name", None], ["category", None], ["quantity", "unit_price", "total", None])
    lines = shop.drop(columns=list(filter(None, map(rng.choice, redundant_groups))))
    unknown_names = iter(rng.sample(["Kuka", "Pvm", "x1", "field 7", "Tuote", "zz", "Hinta", "Q", "col_b"], 9))
    lines.columns = [next(unknown_names) if rng.random() < 0.1 else rng.choice(SYNONYMS[name]) for name in lines]
    extra_columns = {
        "store": shop.order_id % 3 + 1,
        "Ikä": shop.customer.str[1].astype(int) * 5 + 20,
        "tax": (shop.total * 0.07).round(2),
        "note": "",
        "bar_code": "NA",
        "row": shop.index + 1,
        "Rivi": shop.groupby("order_id").cumcount() + 1,
        "cashier_name": "cashier " + (shop.order_id % 4).astype(str),
    }
    lines = lines.assign(**dict(rng.sample(list(extra_columns.items()), rng.randint(0, 3))))
    return lines[rng.sample(list(lines), len(lines.columns))]


@pytest.mark.slow
def test_open_store_mutated_columns_gives_true_shop_or_choices_that_lead_to_it(shop, list_receipts):
    expected_receipts = list_receipts(open_store(shop))

    def count_answers(lines, settings, answer_count=0):
        """Return how many choices lead to the true shop, or None if none do."""
        try:
            store = open_store(lines, **settings.format_changed_values())
        except AmbiguousDataError as error:
            choices = error.choices if answer_count < 5 else []
            counts = (count_answers(lines, choice.apply_to(settings), answer_count + 1) for choice in choices)
            return next(filter(None, counts), None)
        except DataError:
            return None
        return answer_count if list_receipts(store) == expected_receipts else None

    counts = [count_answers(mutate_columns(shop, random.Random(seed)), DataSettings()) for seed in range(SEED_COUNT)]
    assert [seed for seed, count in enumerate(counts) if count is None] == []
    assert counts.count(0) > SEED_COUNT / 2
