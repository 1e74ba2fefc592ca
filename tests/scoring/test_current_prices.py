"""Under `--prices current`, no line dated on the trip's day or later may change a score or a list."""

import random
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

from tcnbr_tui import Accept, open_cart, recommend
from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.dataset.builder import build_store
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.scoring.registry import SCORERS
from testkit.stores import FIRST_DAY

PRODUCT_IDS = [f"{maker}{index:02}" for maker in ("aa", "bb", "cc") for index in range(0, 20, 2)]
UNSOLD_ID = "bb07"
USER = "c03"
LIST_OPTIONS = [
    {"budget": 90},
    {"budget": "mean", "margin_weight": 1, "mode": "swap"},
    {"budget": 150, "max_per_category": 1, "min_margin": "20%", "value": "rank"},
]


class Line(NamedTuple):
    day_offset: int
    customer: str
    product: str
    category: str
    unit_price: float
    unit_cost: float


class CatalogueScorer:
    """A user's scorer that reads every product attribute, and also scores the products that have never sold."""

    def score(self, history, customer):
        catalogue = history.catalogue
        bought_categories = catalogue.categories[history.get_purchased_products(customer)]
        category_counts = (catalogue.categories[:, None] == bought_categories).sum(axis=1)
        return 1 + category_counts + catalogue.prices / 50 + np.abs(history.price_list("current").margins) / 20


def generate_lines(rng, days, product_ids, trips_per_day, max_price=40, categories=("", "x", "y", "z")):
    """Generate lines whose price, cost and category vary within a product. Some have no cost or no category."""
    lines = []
    for day in days:
        for customer in sorted({USER, *(f"c{rng.randrange(60):02}" for _ in range(trips_per_day))}):
            for product in rng.sample(product_ids, rng.randint(3, 7)):
                price = rng.randint(5, max_price)
                cost = price * rng.uniform(0.4, 1.1) if rng.random() < 0.8 else np.nan
                lines.append(Line(day, customer, product, rng.choice(categories), price, cost))
    return lines


def build_line_store(lines):
    columns = Line(*zip(*lines, strict=True))
    table = {
        "date": pa.array([FIRST_DAY + timedelta(days=offset) for offset in columns.day_offset], pa.date32()),
        **{name: pa.array(getattr(columns, name)).dictionary_encode() for name in ("customer", "product", "category")},
        "quantity": pa.array([1.0] * len(lines)),
        "total": pa.array(columns.unit_price, pa.float64()),
        "cost": pa.array(columns.unit_cost, pa.float64()),
    }
    return build_store(pa.table(table), "Test shop", Money(), {})


def generate_stores(seed, day_count, trips_per_day):
    """Return stores with the same first `day_count` days, followed by nothing, by one day and by many altered days."""
    rng = random.Random(seed)
    earlier_lines = generate_lines(rng, range(day_count), PRODUCT_IDS, trips_per_day)
    new_ids = [UNSOLD_ID, *(f"{maker}{index:02}" for maker in ("a0", "bb") for index in range(9, 60, 2))]
    later_days = range(day_count, 3 * day_count)
    altered_lines = generate_lines(rng, later_days, PRODUCT_IDS + new_ids, trips_per_day, 900, ("a", "z"))
    altered_lines.append(Line(day_count, "a-newcomer", UNSOLD_ID, "x", 1, 0))
    continuations = [[], generate_lines(rng, later_days[:1], PRODUCT_IDS, trips_per_day), altered_lines]
    return [build_line_store(earlier_lines + lines) for lines in continuations]


def observe_trip(store, day_count, scorer):
    """Return the scores, probabilities, reasons and lists of the user's trip on day `day_count`, by product ID."""
    catalogue = store.catalogue
    day = int(store.purchases.trip_day[0]) + day_count
    history = store.get_history(day).apply_price_rule(PriceRule.CURRENT)
    spec = ComponentSpec(scorer) if isinstance(scorer, str) else ComponentSpec.from_object(scorer)
    initial_forecast = create_scorer(spec, store).score(history, store.find_customer(USER))
    observations = [initial_forecast.notice]
    for forecast in initial_forecast, initial_forecast.given(list(map(catalogue.find_product, PRODUCT_IDS[:3]))):
        products = np.flatnonzero(~np.isnan(forecast.scores)).tolist()
        observations += [
            (catalogue.ids[product], forecast.get_score(product), forecast.reason(product).partition(" with ")[0])
            for product in products
        ]
        observations.append(forecast.share(0.01) and round(forecast.share(0.01), 12))
    trip = "next" if day == store.next_day else day_count + 1
    for options in LIST_OPTIONS:
        cart = open_cart(store, USER, trip, scorer=scorer, prices="current", k=5, **options)
        for _ in range(2):
            report = cart.report()
            assert report["list"]
            observations.append([(item["item"], item["price"], item["score"]) for item in report["list"]])
            cart.apply(Accept(len(report["list"])))
    return observations


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scorer", [*(name for name in SCORERS if name != "learned-local"), CatalogueScorer])
def test_current_prices_later_lines_change_no_score_or_list(scorer, seed, tmp_path, monkeypatch):
    day_count = 4 + 2 * seed
    observations = []
    for index, store in enumerate(generate_stores(seed, day_count, trips_per_day=10)):
        # With a separate cache, each store is calibrated anew.
        monkeypatch.setenv("TCNBR_HOME", str(tmp_path / str(index)))
        observations.append(observe_trip(store, day_count, scorer))
    assert observations[0] == observations[1] == observations[2]


@pytest.mark.slow
def test_current_prices_later_lines_change_no_locally_trained_score(tmp_path, monkeypatch):
    monkeypatch.setattr("tcnbr_tui.scoring.learned.training._MAX_ROUNDS", 2)
    observations = []
    for index, store in enumerate(generate_stores(0, 17, trips_per_day=50)[::2]):
        monkeypatch.setenv("TCNBR_HOME", str(tmp_path / str(index)))
        observations.append(observe_trip(store, 17, "learned-local"))
    notice = observations[0][0]
    assert not notice
    assert observations[0] == observations[1]


def test_current_prices_score_file_cannot_list_unsold_product(tmp_path):
    stores = generate_stores(0, 4, trips_per_day=10)
    rows = [f"{USER},{product_id},{1 + index}" for index, product_id in enumerate([*PRODUCT_IDS, UNSOLD_ID])]
    earlier_path, later_path = tmp_path / "earlier.csv", tmp_path / "later.csv"
    earlier_path.write_text("\n".join(["customer,product,score", *rows[:-1]]))
    later_path.write_text("\n".join(["customer,product,score", *rows]))
    assert observe_trip(stores[0], 4, str(earlier_path)) == observe_trip(stores[2], 4, str(later_path))


def test_mean_prices_later_lines_change_learned_scores():
    """The generated stores would reveal a leak."""
    first_store, _, last_store = generate_stores(0, 4, trips_per_day=10)
    best_scores = [
        create_scorer(ComponentSpec("learned"), store).score(store.get_history(first_store.next_day), 0).best_score
        for store in (first_store, last_store)
    ]
    assert best_scores[0] != best_scores[1]


def test_current_prices_sale_months_later_keeps_order():
    lines = [Line(day, "c", product, "", price, 1) for day in (0, 1) for product, price in (("milk", 2), ("tea", 3))]
    stores = build_line_store(lines), build_line_store([*lines, Line(151, "z", "milk", "", 20, 1)])
    expected, actual = (recommend(store, "c", trip=2, budget=5, prices="current") for store in stores)
    assert len(expected) == 2
    assert actual.to_dict() == expected.to_dict()


@pytest.mark.parametrize("seed", range(3))
def test_rewind_to_day_equals_catalogue_of_earlier_lines(seed):
    earlier_store, _, store = generate_stores(seed, 2, trips_per_day=10)
    subset = store.select_items(store.purchases.item_product % 3 > 0)
    expected = earlier_store.catalogue
    for catalogue in store.catalogue, subset.catalogue:
        rewound = catalogue.rewind_to_day(earlier_store.next_day)
        for product_id in set(rewound.ids) & set(expected.ids):
            assert describe_product(rewound, product_id) == describe_product(expected, product_id)
    assert describe_product(store.catalogue.rewind_to_day(earlier_store.next_day), UNSOLD_ID)[1:] == (0, "")


def describe_product(catalogue, product_id):
    product = catalogue.find_product(product_id)
    return catalogue.prices[product], catalogue.margins[product], catalogue.get_category_name(product)
