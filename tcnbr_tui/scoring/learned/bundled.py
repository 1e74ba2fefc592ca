"""The index of the bundled models, which were trained on Ta-Feng. `rebuild` writes it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache

from tcnbr_tui.files import BUNDLED_DATA
from tcnbr_tui.scoring.learned.network import Network

BUNDLED_MODEL_DIRECTORY = BUNDLED_DATA / "models"
_INDEX_PATH = BUNDLED_MODEL_DIRECTORY / "index.json"


@dataclass(frozen=True)
class BundledModel:
    """One bundled model.

    Attributes:
        checkpoint: The number of trips that it was trained on.
        last_day: The day of the last of those trips.
        name: Its file name, which hashes those trips with Ta-Feng's mean prices.
        rewound_name: The name that hashes those trips with the mean prices as of `last_day`.
    """

    checkpoint: int
    last_day: int
    name: str
    rewound_name: str


@dataclass(frozen=True)
class BundledIndex:
    """The bundled models, and what selects and calibrates them.

    Attributes:
        days: Ta-Feng's first and last day.
        models: The models, by ascending checkpoint.
        calibrations: The probabilities of the built-in data sets' curves by cache key, which saves fitting them.
    """

    days: tuple[int, int]
    models: list[BundledModel]
    calibrations: dict[str, Sequence[float]]

    def save(self) -> None:
        """Replace the bundled index."""
        _INDEX_PATH.write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")
        load_bundled_index.cache_clear()


@cache
def load_bundled_index() -> BundledIndex:
    """Read the bundled index."""
    fields = json.loads(_INDEX_PATH.read_bytes())
    first_day, last_day = fields["days"]
    models = [BundledModel(**model) for model in fields["models"]]
    return BundledIndex((first_day, last_day), models, fields["calibrations"])


@cache
def load_bundled_network(model: BundledModel) -> Network:
    """Read the network of `model`."""
    return Network.load(BUNDLED_MODEL_DIRECTORY / model.name)
