"""Creates the scorer that `--scorer` names: a built-in scorer, a score file or a user's class."""

import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name

from tcnbr_tui.config.components import CLASS_PATH_PATTERN, ComponentSpec
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import OptionError
from tcnbr_tui.files import expand_user_path
from tcnbr_tui.progress import ProgressCallback, ignore_progress
from tcnbr_tui.scoring.plugin import PluginScorer
from tcnbr_tui.scoring.protocol import Scorer
from tcnbr_tui.scoring.registry import SCORERS, WITHOUT_CART

logger = logging.getLogger(__name__)

ScorerFactory = Callable[[ComponentSpec, Store, ProgressCallback], Scorer]
"""The signature of `create_scorer`, with `score_files` bound or omitted."""


def create_scorer(
    spec: ComponentSpec,
    store: Store,
    progress: ProgressCallback = ignore_progress,
    score_files: Mapping[str, str | Path] | None = None,
) -> Scorer:
    """Create a scorer for the histories of `store`.

    Args:
        spec: A key of `SCORERS`, the path of a score file, a `package.module:Name`, or a user's class or instance.
        store: The data set.
        progress: Called while a file is read or a model is trained. It may raise to cancel.
        score_files: The paths of score files by short name, so that a server need not expose its paths.

    Raises:
        OptionError: `spec` is neither a known scorer, an existing file nor a class path.
        DataError: The score file is invalid.
        PluginError: The user's class cannot be loaded.
    """
    logger.debug("Creating the scorer %s for %s", spec, store.title)
    if spec.is_object:
        return PluginScorer(spec)
    if spec.name in SCORERS or spec.name == WITHOUT_CART:
        class_path = SCORERS[spec.name].class_path if spec.name in SCORERS else spec.name
        scorer_class: type[Scorer] = resolve_name(class_path)
        return scorer_class.create(store, progress)
    if is_score_file(spec, score_files):
        # Imported lazily, since the readers import pandas.
        from tcnbr_tui.scoring.score_file import FileScorer

        return FileScorer(_resolve_path(spec, score_files), store, progress)
    if CLASS_PATH_PATTERN.fullmatch(spec.name):
        return PluginScorer(spec)
    raise OptionError(f"There is no score file {spec.name!r}. To use a class as the scorer, give package.module:Name.")


def is_score_file(spec: ComponentSpec, score_files: Mapping[str, str | Path] | None = None) -> bool:
    """Return whether `spec` names an existing file, directly or by its short name in `score_files`."""
    if spec.is_object or spec.name in SCORERS:
        return False
    # Unlike `Path.is_file`, this returns False instead of raising for a name that is too long.
    return os.path.isfile(_resolve_path(spec, score_files))  # noqa: PTH113


def _resolve_path(spec: ComponentSpec, score_files: Mapping[str, str | Path] | None) -> Path:
    return expand_user_path((score_files or {}).get(spec.name, spec.name))
