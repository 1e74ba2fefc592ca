"""Scoring from a file of precomputed scores."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.dataset.history import GUEST
from tcnbr_tui.errors import DataError, OptionError
from tcnbr_tui.scoring.factory import create_scorer, is_score_file
from testkit.stores import make_store

STORE = make_store(
    [(0, "007", "01"), (0, "007", "jam"), (1, "bob", "tea"), (1, "cy", "tea")], {"01": 1, "jam": 4, "tea": 3}
)
HEADER = "customer,product,score\n"


def score_from_file(path, store=STORE, customer_id="007", score_files=None):
    scorer = create_scorer(ComponentSpec(str(path)), store, score_files=score_files)
    return scorer.score(store.get_history(store.next_day), store.find_customer(customer_id))


@pytest.fixture
def write_scores(tmp_path):
    def write_scores(text):
        path = tmp_path / "scores.csv"
        path.write_text(text, encoding="utf-8")
        return path

    return write_scores


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "007,01,1.125\nbob,jam,9\n007,tea,-2e-1\n",
        "user_id,item_id,prediction\n7,1,1.125\n7,tea,-0.2\n",
        HEADER + "7,1,1.125\n7,tea,-0.2\n7,tea,-0.2\n7,jam,\n",
        "\ufeffMy model\n\nScore;rank;Product;Customer\n-0,2;2;tea;007\n\n1,125;1;01;007\n",
    ],
)
def test_score_file_equivalent_formats_give_same_scores(write_scores, text):
    np.testing.assert_array_equal(score_from_file(write_scores(text)).scores, [1.125, np.nan, -0.2])


def test_score_file_parquet_integer_ids_are_matched(tmp_path):
    path = tmp_path / "scores.parquet"
    pq.write_table(pa.table({"customer": [7], "product": [1], "score": [0.5]}), path)
    np.testing.assert_array_equal(score_from_file(path).scores, [0.5, np.nan, np.nan])


def test_score_file_subset_ignores_excluded_rows_and_reports_missing_customer(write_scores):
    path = write_scores(HEADER + "007,01,5\nbob,jam,6\nbob,tea,7\n")
    subset = STORE.select_items(STORE.purchases.item_product == STORE.catalogue.find_product("tea"))
    assert score_from_file(path, subset, "bob").scores.tolist() == [7]
    assert score_from_file(path, subset, "cy").notice == "scores.csv has no scores for this customer."


def test_score_file_guest_has_no_candidates(write_scores):
    scorer = create_scorer(ComponentSpec(str(write_scores(HEADER + "cy,tea,7\n"))), STORE)
    forecast = scorer.score(STORE.get_history(STORE.next_day), GUEST)
    assert np.isnan(forecast.scores).all()
    assert forecast.notice == "scores.csv has no scores for a guest."


def test_score_file_short_name_resolves_only_with_mapping(write_scores):
    score_files = {"short.csv": write_scores(HEADER + "007,jam,2\n")}
    assert is_score_file(ComponentSpec("short.csv"), score_files)
    assert not is_score_file(ComponentSpec("short.csv"))
    np.testing.assert_array_equal(score_from_file("short.csv", score_files=score_files).scores, [np.nan, 2, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("customer,product,rank\nbob,tea,1\n", "needs one column each named customer, product and score"),
        (HEADER, "has no scores"),
        (HEADER + "bob,tea,\n", "score column of scores.csv is empty"),
        (HEADER + "bob,tea,1\nzed,tea,1\n", "line 3: 'zed' .* is not the ID of a customer"),
        (HEADER + "bob,,1\n", "line 2: '' .* is not the ID of a product"),
        (HEADER + "bob,tea,high\n", "line 2: 'high' .* is not a finite number"),
        (HEADER + "bob,tea,inf\n", "not a finite number"),
        (HEADER + 'bob,tea,"1,234"\n', "more than one way. Write scores as in"),
        (HEADER + 'bob,tea,0.5\nbob,jam,"0,5"\n', "line 3: '0,5' .* another decimal mark"),
        (HEADER + "bob,tea,1\nbob,tea,2\n", "line 3: 'tea' .* already has another score"),
        (HEADER + "bob,tea,1\nbob,ja", "line 3 has 2 fields"),
    ],
)
def test_score_file_invalid_content_raises_data_error(write_scores, text, message):
    with pytest.raises(DataError, match=message) as error_info:
        score_from_file(write_scores(text))
    assert "--" not in str(error_info.value).replace("--data", "")


def test_score_file_missing_path_raises_option_error(tmp_path):
    with pytest.raises(OptionError, match="There is no score file"):
        score_from_file(tmp_path / "absent.csv")
