"""Fits the network with scikit-learn. This module is imported only when a model must be trained."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.scoring.learned.columns import Floats32
from tcnbr_tui.scoring.learned.examples import Examples
from tcnbr_tui.scoring.learned.network import Network

_HIDDEN_LAYER_SIZES = (64, 32)
_BATCH_ROWS = 512
# A round is one `partial_fit` call. It is short, so that progress updates and cancellation are prompt.
_ROUND_ROWS = 40 * _BATCH_ROWS
_EPOCH_COUNT = 8
_MIN_ROUNDS = 30
_MAX_ROUNDS = 550
_MAX_STATISTICS_ROWS = 200_000
# In standard deviations. Without input noise, the network memorizes each product and day by its exact features.
_NOISE_AMPLITUDE = 0.17


class _TrainingRows(NamedTuple):
    features: Floats32
    targets: Floats32
    weights: Floats32


class _Parameters(NamedTuple):
    """The weights and the biases of one ensemble member, by layer."""

    weights: list[Floats32]
    biases: list[Floats32]


def train_network(examples: Examples, member_count: int, progress: ProgressCallback) -> Network:
    """Fit an ensemble with a Poisson loss. The result is deterministic.

    Args:
        examples: The training set.
        member_count: The number of networks, each with its own seed.
        progress: Called before each round. It may raise to cancel.
    """
    features = examples.features
    sample = features[:: 1 + len(features) // _MAX_STATISTICS_ROWS].astype(np.float64)
    input_mean = sample.mean(axis=0).astype(np.float32)
    input_scale = (sample.std(axis=0) + 0.01).astype(np.float32)
    # Whether the product was bought is an auxiliary target with less variance, which regularizes the hidden layers.
    raw_targets = np.column_stack([examples.shares, examples.shares > 0])
    target_means = np.average(raw_targets, axis=0, weights=examples.weights) + 1e-9
    targets = (raw_targets / target_means).astype(np.float32)
    weights = (examples.weights / examples.weights.mean()).astype(np.float32)
    round_count = min(max(_EPOCH_COUNT * len(features) // _ROUND_ROWS, _MIN_ROUNDS), _MAX_ROUNDS)

    def sample_rounds(member: int) -> Iterator[_TrainingRows]:
        rng = np.random.default_rng(member)
        for round_index in range(round_count):
            progress("Training the model", member * round_count + round_index, member_count * round_count)
            rows = rng.choice(len(features), min(_ROUND_ROWS, len(features)), replace=False)
            noise = (rng.random((len(rows), len(input_mean)), np.float32) - 0.5) * (2 * _NOISE_AMPLITUDE)
            yield _TrainingRows((features[rows] - input_mean) / input_scale + noise, targets[rows], weights[rows])

    with threadpool_limits(1):
        members = [_fit_member(sample_rounds(member), round_count, seed=member) for member in range(member_count)]
    first_weights, second_weights, output_weights = _stack_layers([member.weights for member in members])
    first_bias, second_bias, output_bias = _stack_layers([member.biases for member in members])
    # The auxiliary output is dropped, and the target's scale is folded into the output bias.
    return Network(
        input_min=features.min(axis=0),
        input_max=features.max(axis=0),
        input_mean=input_mean,
        input_scale=input_scale,
        first_weights=first_weights,
        first_bias=first_bias[:, None],
        second_weights=second_weights,
        second_bias=second_bias[:, None],
        output_weights=np.ascontiguousarray(output_weights[..., :1]),
        output_bias=output_bias[:, None, :1] + np.float32(np.log(target_means[0])),
    )


def _fit_member(rounds: Iterator[_TrainingRows], round_count: int, seed: int) -> _Parameters:
    """Fit one network, and average its parameters over the second half of the rounds to reduce their variance."""
    model = MLPRegressor(
        loss="poisson",
        hidden_layer_sizes=_HIDDEN_LAYER_SIZES,
        alpha=1.0,
        learning_rate_init=0.002,
        shuffle=False,
        random_state=seed,
    )
    weight_snapshots = []
    bias_snapshots = []
    for round_index, rows in enumerate(rounds):
        _fit_round(model, rows)
        if round_index >= round_count // 2:
            weight_snapshots.append([layer.copy() for layer in model.coefs_])
            bias_snapshots.append([layer.copy() for layer in model.intercepts_])
    return _Parameters(_average_snapshots(weight_snapshots), _average_snapshots(bias_snapshots))


def _fit_round(model: MLPRegressor, rows: _TrainingRows) -> None:
    model.batch_size = min(_BATCH_ROWS, len(rows.features))
    with warnings.catch_warnings():
        # scikit-learn catches KeyboardInterrupt and only issues this warning.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            model.partial_fit(rows.features, rows.targets, sample_weight=rows.weights)
        except UserWarning as warning:
            if isinstance(warning.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise


def _stack_layers(layer_lists: list[list[Floats32]]) -> list[Floats32]:
    """Return one array for each layer, whose first axis is the index into `layer_lists`."""
    return [np.stack(layers) for layers in zip(*layer_lists, strict=True)]


def _average_snapshots(snapshots: list[list[Floats32]]) -> list[Floats32]:
    # Rounding to float16 costs no accuracy, halves the file, and flushes the denormal weights that slow a CPU down.
    return [layer.mean(axis=0).astype(np.float16).astype(np.float32) for layer in _stack_layers(snapshots)]
