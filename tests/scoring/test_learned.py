"""The learned scorers: training, the model cache and the bundled checkpoints."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.config.evaluation import EvaluationProtocol
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.evaluation.protocols import apply_protocol
from tcnbr_tui.files import get_user_directory
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.scoring.learned.bundled import load_bundled_index, load_bundled_network
from tcnbr_tui.scoring.learned.checkpoints import PretrainedModelSource
from tcnbr_tui.scoring.protocol import Scorer

LEARNED = ComponentSpec("learned")
LEARNED_LOCAL = ComponentSpec("learned-local")


class TrainingStartedError(Exception):
    pass


class TrainingRun(NamedTuple):
    store: Store
    scorer: Scorer
    progress_calls: list[tuple[str, int, int]]
    model_path: Path


def raise_on_training(task, completed, total):
    """A progress callback that detects training, and cancels it."""
    raise TrainingStartedError


def score_next_day(scorer, store, user="c07"):
    return scorer.score(store.get_history(store.next_day), store.find_customer(user))


def write_cached_model(name, content):
    path = get_user_directory("cache") / "models" / name
    path.parent.mkdir(parents=True)
    path.write_bytes(content)


def list_cached_models():
    return list((get_user_directory("cache") / "models").rglob("*.npz"))


@pytest.fixture(scope="module")
def training_run(store_factory, tmp_path_factory):
    store = store_factory.build_store()
    progress_calls = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TCNBR_HOME", str(tmp_path_factory.mktemp("trained")))
        scorer = create_scorer(LEARNED_LOCAL, store, lambda *arguments: progress_calls.append(arguments))
        scorer.prepare([store.next_day])
        [model_path] = list_cached_models()
    return TrainingRun(store, scorer, progress_calls, model_path)


@pytest.mark.slow
def test_score_restores_blas_thread_limit(training_run):
    with threadpool_limits(2):
        original_info = threadpool_info()
        score_next_day(training_run.scorer, training_run.store)
        assert threadpool_info() == original_info


@pytest.mark.slow
def test_score_from_several_threads_is_bit_identical(ta_feng):
    scorer = create_scorer(LEARNED, ta_feng)
    history = ta_feng.get_history(ta_feng.next_day)

    def hash_scores(customer):
        return hash(scorer.score(history, customer).scores.tobytes())

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(hash_scores, range(300))) == list(map(hash_scores, range(300)))


@pytest.mark.slow
def test_training_learns_complements_and_substitutes(training_run):
    store = training_run.store
    pasta, sauce, cola, pop = map(store.catalogue.find_product, ["pasta", "sauce", "cola", "pop"])
    forecast = score_next_day(training_run.scorer, store)
    assert np.nanargmax(forecast.scores) != sauce
    assert np.nanargmax(forecast.given([pasta]).scores) == sauce
    assert forecast.given([pasta]).reason(sauce).startswith("Often bought with pasta; in ")
    assert forecast.given([cola]).scores[pop] < forecast.scores[pop] / 2


@pytest.mark.slow
def test_training_reports_progress(training_run):
    assert len(training_run.progress_calls) > 100
    assert all(0 <= completed <= total for _, completed, total in training_run.progress_calls)


@pytest.mark.slow
def test_model_cache_hit_skips_training(training_run):
    store, model_path = training_run.store, training_run.model_path
    write_cached_model(model_path.name, model_path.read_bytes())
    forecast = score_next_day(create_scorer(LEARNED_LOCAL, store, raise_on_training), store)
    np.testing.assert_array_equal(forecast.scores, score_next_day(training_run.scorer, store).scores)


@pytest.mark.slow
def test_model_cache_changed_lines_retrains(training_run, store_factory):
    write_cached_model(training_run.model_path.name, training_run.model_path.read_bytes())
    changed_store = store_factory.build_store([(0, "c00", "novelty"), *store_factory.generate_lines()])
    with pytest.raises(TrainingStartedError):
        score_next_day(create_scorer(LEARNED_LOCAL, changed_store, raise_on_training), changed_store)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("relative_offset", "is_zero_filled"), [(0, False), (0.001, False), (0.5, True), (0.999, False)]
)
def test_model_cache_corrupt_file_retrains(training_run, relative_offset, is_zero_filled):
    """A quarter of the file is deleted, or overwritten with zeros."""
    store, model_path = training_run.store, training_run.model_path
    content = bytearray(model_path.read_bytes())
    offset, length = int(len(content) * relative_offset), len(content) // 4
    content[offset : offset + length] = bytes(length) if is_zero_filled else b""
    write_cached_model(model_path.name, content)
    with pytest.raises(TrainingStartedError):
        score_next_day(create_scorer(LEARNED_LOCAL, store, raise_on_training), store)


@pytest.mark.slow
def test_model_cache_unwritable_directory_is_ignored(training_run):
    store = training_run.store
    (get_user_directory("cache") / "models").write_text("a file at the path of the model directory")
    forecast = score_next_day(create_scorer(LEARNED_LOCAL, store), store)
    np.testing.assert_array_equal(forecast.scores, score_next_day(training_run.scorer, store).scores)


@pytest.mark.slow
def test_training_sigint_inside_scikit_learn_propagates(store_factory):
    store = store_factory.build_store()

    def send_sigint_in_backprop(frame, event, argument):
        if frame.f_code.co_name == "_backprop":
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

    # A shell starts a background job with SIGINT ignored.
    original_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setprofile(send_sigint_in_backprop)
    try:
        with pytest.raises(KeyboardInterrupt):
            score_next_day(create_scorer(LEARNED_LOCAL, store), store)
    finally:
        sys.setprofile(None)
        signal.signal(signal.SIGINT, original_handler)
    assert not list_cached_models()


def test_learned_local_short_history_falls_back_to_blend(store_factory):
    store = store_factory.build_store(store_factory.generate_lines(days=range(5)))
    forecast = score_next_day(create_scorer(LEARNED_LOCAL, store, raise_on_training), store)
    blend_forecast = score_next_day(create_scorer(ComponentSpec("blend"), store), store)
    assert "blend" in forecast.notice
    np.testing.assert_array_equal(forecast.scores, blend_forecast.scores)


@pytest.mark.slow
def test_learned_on_new_data_scores_from_second_day_without_training(store_factory):
    store = store_factory.build_store()
    scorer = create_scorer(LEARNED, store, raise_on_training)
    first_day, customer = int(store.purchases.trip_day[0]), store.find_customer("c07")
    scorer.prepare(range(first_day, store.next_day + 1))
    for day in (first_day + 1, store.next_day):
        forecast = scorer.score(store.get_history(day), customer)
        assert forecast.basket_shares
        assert not forecast.notice
    assert not list_cached_models()

    # The customer's two habitual staples outrank the other staples.
    staples = [product for product, product_id in enumerate(store.catalogue.ids) if product_id.startswith("staple")]
    top_by_count = sorted(staples, key=forecast.history.times_bought(customer).__getitem__)[-2:]
    top_by_score = sorted(staples, key=forecast.scores.__getitem__)[-2:]
    assert set(top_by_score) == set(top_by_count)


def test_learned_on_ta_feng_equals_learned_local(ta_feng):
    """The contract tests show that `learned-local` never sees later lines, so this extends that to `learned`."""
    pretrained_scorer = create_scorer(LEARNED, ta_feng, raise_on_training)
    local_scorer = create_scorer(LEARNED_LOCAL, ta_feng, raise_on_training)
    for day_offset in (2, 10, 60, 119):
        history = ta_feng.get_history(int(ta_feng.purchases.trip_day[0]) + day_offset)
        np.testing.assert_array_equal(pretrained_scorer.score(history, 5).scores, local_scorer.score(history, 5).scores)


def test_learned_on_ta_feng_scores_all_sold_products_without_training(ta_feng):
    scorer = create_scorer(LEARNED, ta_feng, raise_on_training)
    scorer.prepare(range(int(ta_feng.purchases.trip_day[0]), ta_feng.next_day + 1))
    history = ta_feng.get_history(ta_feng.next_day - 60)
    forecast = scorer.score(history, ta_feng.find_customer("12345"))
    assert not forecast.notice
    np.testing.assert_array_equal(forecast.scores > 0, history.popularity > 0)


def test_learned_local_on_ta_feng_under_current_prices_never_trains(ta_feng):
    create_scorer(LEARNED_LOCAL, ta_feng, raise_on_training).prepare([ta_feng.next_day - 100], PriceRule.CURRENT)


def test_pretrained_network_for_cut_ta_feng_is_selected_by_date(ta_feng):
    cut_store = ta_feng.select_items(ta_feng.purchases.get_item_customers() % 50 == 1)
    source = PretrainedModelSource(replace(cut_store, parent=None))
    first_day = int(ta_feng.purchases.trip_day[0])
    models = load_bundled_index().models
    for day in range(first_day, ta_feng.next_day + 1):
        trip_count = ta_feng.purchases.trip_day.searchsorted(day)
        networks = [None, *(load_bundled_network(model) for model in models if model.checkpoint <= trip_count)]
        assert source.get_network(day, PriceRule.MEAN) is networks[-1]


def test_pretrained_network_outside_ta_feng_dates_is_final(ta_feng):
    first_day = int(ta_feng.purchases.trip_day[0])
    final_network = load_bundled_network(load_bundled_index().models[-1])
    assert PretrainedModelSource(ta_feng).get_network(first_day - 1, PriceRule.MEAN) is final_network
    undated_store = replace(ta_feng, has_dates=False)
    assert PretrainedModelSource(undated_store).get_network(first_day, PriceRule.MEAN) is final_network


def test_bundled_models_apply_only_before_edited_line(ta_feng):
    edited_trip = 40_000
    item_paid = ta_feng.purchases.item_paid.copy()
    item_paid[ta_feng.purchases.trip_start[edited_trip]] += 1
    edited_store = replace(ta_feng, purchases=replace(ta_feng.purchases, item_paid=item_paid))
    scorer = create_scorer(LEARNED_LOCAL, edited_store, raise_on_training)
    day = int(ta_feng.purchases.trip_day[edited_trip])
    expected = create_scorer(LEARNED, ta_feng).score(ta_feng.get_history(day), 5)
    np.testing.assert_array_equal(scorer.score(edited_store.get_history(day), 5).scores, expected.scores)
    with pytest.raises(TrainingStartedError):
        scorer.prepare([edited_store.next_day])


@pytest.mark.slow
def test_bundled_models_beat_baselines_on_validation_trips(ta_feng):
    store = apply_protocol(ta_feng, EvaluationProtocol.PAPER)
    purchases = store.purchases
    trips = np.array([store.get_customer_trips(customer)[-2] for customer in store.repeat_customers])
    trips = np.sort(trips[(store.next_day - purchases.trip_day[trips]) % 25 == 10])

    def measure_recall(scorer_name):
        scorer = create_scorer(ComponentSpec(scorer_name), store, raise_on_training)
        recalls = []
        for trip in trips:
            history = store.get_history(int(purchases.trip_day[trip]))
            scores = scorer.score(history, int(purchases.trip_customer[trip])).scores
            recalls.append(np.isin(purchases.receipt(trip), np.argpartition(-scores, 10)[:10]).mean())
        return np.mean(recalls)

    assert measure_recall("learned") > measure_recall("blend") > measure_recall("personal-popular")


def test_without_cart_ablation_keeps_initial_scores(ta_feng):
    ablation_spec = ComponentSpec("tcnbr_tui.scoring.learned:WithoutCart")
    forecast = score_next_day(create_scorer(LEARNED, ta_feng), ta_feng, "12345")
    ablated_forecast = score_next_day(create_scorer(ablation_spec, ta_feng), ta_feng, "12345")
    cart = [ta_feng.catalogue.find_product("4711271000014")]
    np.testing.assert_array_equal(ablated_forecast.given(cart).scores, forecast.scores)
    assert not np.array_equal(forecast.given(cart).scores, forecast.scores)


@pytest.mark.slow
def test_inference_imports_no_training_libraries():
    program = """
import sys
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.scoring.factory import create_scorer
store = open_store()
create_scorer(ComponentSpec("learned"), store).score(store.get_history(store.next_day), 0).given([1]).reason(2)
print(sorted({"sklearn", "scipy", "pandas"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
