"""A trained model: an ensemble of small multilayer perceptrons, evaluated with NumPy alone."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from tcnbr_tui.arrays import Floats
from tcnbr_tui.scoring.learned.blas import limit_blas_threads
from tcnbr_tui.scoring.learned.columns import Floats32

# The name of each field's array in a model file. These are a stored format.
_ARRAY_NAMES = {
    "input_min": "lowest",
    "input_max": "highest",
    "input_mean": "centre",
    "input_scale": "spread",
    "first_weights": "first_weights",
    "first_bias": "first_bias",
    "second_weights": "second_weights",
    "second_bias": "second_bias",
    "output_weights": "last_weights",
    "output_bias": "last_bias",
}
_MIN_LOG_SHARE = -30


@dataclass(frozen=True, eq=False)
class Network:
    """An ensemble of networks with two hidden ReLU layers, whose outputs are averaged in log space.

    The `input_` arrays are per-feature statistics of the training set. In the weights and biases, the first axis is
    the ensemble member.
    """

    input_min: Floats32
    input_max: Floats32
    input_mean: Floats32
    input_scale: Floats32
    first_weights: Floats32
    first_bias: Floats32
    second_weights: Floats32
    second_bias: Floats32
    output_weights: Floats32
    output_bias: Floats32

    def project_features(self, static_features: Floats32) -> Floats32:
        """Return the first layer's term for the inputs that no cart changes, with the shape `[unit, product]`.

        Args:
            static_features: The network's leading inputs, with the shape `[feature, product]`.
        """
        with limit_blas_threads():
            return self._apply_first_layer(static_features, 0)

    def predict_shares(
        self, projection: Floats32, static_features: Floats32, cart_features: Floats32, context: Floats32
    ) -> Floats:
        """Return each product's expected share of the items that the customer has yet to add.

        Args:
            projection: The result of `project_features` for the first products.
            static_features: The leading inputs of the other products, with the shape `[feature, product]`.
            cart_features: The remaining per-product inputs of all products, with the shape `[feature, product]`.
            context: The last inputs, which are the same for all products.
        """
        member_count, first_width, _ = self.second_weights.shape
        projected_count, static_count = projection.shape[1], len(static_features)
        context_start = static_count + len(cart_features)
        with limit_blas_threads():
            bias = self._apply_first_layer(context[:, None], context_start) + self.first_bias.reshape(-1, 1)
            hidden = self._apply_first_layer(cart_features, static_count)
            hidden += bias
            hidden[:, :projected_count] += projection
            hidden[:, projected_count:] += self._apply_first_layer(static_features, 0)
            hidden = self.second_weights.swapaxes(1, 2) @ _apply_relu(hidden).reshape(member_count, first_width, -1)
            hidden += self.second_bias.swapaxes(1, 2)
            outputs = self.output_weights.swapaxes(1, 2) @ _apply_relu(hidden) + self.output_bias
        log_shares = outputs.sum(axis=0, dtype=np.float64).ravel() / member_count
        return np.exp(log_shares.clip(_MIN_LOG_SHARE, 0))

    def save(self, path: Path) -> None:
        """Write the network to `path` as a compressed `.npz` file, replacing any existing file."""
        arrays = {array_name: getattr(self, field_name) for field_name, array_name in _ARRAY_NAMES.items()}
        np.savez_compressed(path, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Network":
        """Read a file that `save` wrote.

        Raises:
            BadZipFile: An array fails its checksum.
        """
        with path.open("rb") as file, np.load(file) as arrays:
            corrupt_member = arrays.zip.testzip()
            if corrupt_member:
                raise BadZipFile(corrupt_member)
            return cls(**{field_name: arrays[array_name] for field_name, array_name in _ARRAY_NAMES.items()})

    def _apply_first_layer(self, inputs: Floats32, first_input: int) -> Floats32:
        """Return the `[unit, product]` term of `inputs`, which are the network's inputs from `first_input` on."""
        rows = slice(first_input, first_input + len(inputs))
        # Clipping prevents extrapolation beyond the range of the training set.
        centred = np.minimum(np.maximum(inputs, self.input_min[rows, None]), self.input_max[rows, None])
        centred -= self.input_mean[rows, None]
        return self._first_layer[:, rows] @ centred

    @cached_property
    def _first_layer(self) -> Floats32:
        """All members' first layers as one `[unit, feature]` matrix, with the input scale folded in."""
        return np.ascontiguousarray(np.hstack(list(self.first_weights)).T / self.input_scale)


def _apply_relu(activations: Floats32) -> Floats32:
    """Apply ReLU in place. NumPy vectorizes the maximum with an array, but not with a scalar."""
    return np.maximum(activations, np.zeros(activations.shape[-1], np.float32), out=activations)
