"""Customer lookup by ID and by customer number."""

import shutil

import pytest

from tcnbr_tui import open_store
from tcnbr_tui.errors import CommandError, NotFoundError
from tcnbr_tui.files import BUNDLED_DATA
from testkit.stores import make_store

TRIP_COUNTS = {"002": 1, "0050": 2, "050": 2, "0700": 2, "ann": 3}


@pytest.fixture(scope="module")
def store():
    lines = [(day, customer_id, "p") for customer_id, trip_count in TRIP_COUNTS.items() for day in range(trip_count)]
    return make_store(lines, {"p": 5})


@pytest.mark.parametrize(
    ("user", "expected_id"),
    [("ann", "ann"), ("050", "050"), ("700", "0700"), ("00700", "0700"), ("2", "002"), ("#2", "050"), ("#4", "ann")],
)
def test_find_customer_prefers_id_to_number(store, user, expected_id):
    assert store.customers[store.find_customer(user)] == expected_id


def test_customer_number_requires_two_trips(store):
    assert [store.get_customer_number(customer) for customer in range(5)] == [None, 1, 2, 3, 4]


def test_find_customer_ambiguous_leading_zeros_raises(store):
    with pytest.raises(CommandError, match="0050 or 050"):
        store.find_customer("50")


@pytest.mark.parametrize(
    "user", ["anne", "4", "004", "5", "#0", "#700", "", "-1", pytest.param("9" * 5000, id="long"), "²"]
)
def test_find_customer_unknown_id_suggests_nearest_ids(store, user):
    with pytest.raises(NotFoundError, match=r"Nearest IDs: \w+.*'#N'.* 1 to 4, or --guest"):
        store.find_customer(user)


def test_find_customer_bare_number_on_ta_feng_selects_position(ta_feng):
    assert ta_feng.customers[ta_feng.find_customer("777")] == "00136143"


@pytest.mark.parametrize("user", ["00000777", "0777", "٠777"])
def test_find_customer_number_with_leading_zero_on_ta_feng_raises(ta_feng, user):
    with pytest.raises(NotFoundError, match="--guest"):
        ta_feng.find_customer(user)


def test_find_customer_bare_number_in_file_named_ta_feng_raises(tmp_path):
    path = shutil.copy(BUNDLED_DATA / "example-shop.csv", tmp_path / "Ta-Feng.csv")
    with pytest.raises(NotFoundError, match="--guest"):
        open_store(path).find_customer("3")
