"""The on-disk cache of built stores, so that a file is parsed once. A cache failure never stops a run.

An entry is an `.npz` archive of the store's arrays, plus one JSON document for everything else. Its key covers this
package's source code, so an entry is only ever read by the code that wrote it.
"""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.catalogue import Catalogue
from tcnbr_tui.dataset.prices import Money
from tcnbr_tui.dataset.purchases import Purchases, cast_or_broadcast
from tcnbr_tui.dataset.readers.files import wrap_read_errors
from tcnbr_tui.dataset.store import ReadingReport, Store
from tcnbr_tui.errors import OutputError
from tcnbr_tui.files import COLUMN_NAMES_PATH, get_user_directory, write_atomically
from tcnbr_tui.heap import trim_heap

logger = logging.getLogger(__name__)

MAX_CACHE_BYTES = 10**9


def load_or_build_store(
    file_groups: Sequence[Mapping[str, Path]], settings: DataSettings, build: Callable[[], Store]
) -> Store:
    """Return the cached store for these files and settings, or build and cache it.

    Args:
        file_groups: The files of the purchase log and those of the product table, each by name.
        settings: The options that affect parsing.
        build: Parses the files. It is called on a cache miss.

    Returns:
        The store. After a cache hit its `title` is empty, since the key does not cover a single file's name.
    """
    key = _compute_key(file_groups, settings)
    entry_path = get_user_directory("cache") / "stores" / f"{key}.npz"
    try:
        store = _load_entry(entry_path, key)
    except Exception as error:  # noqa: BLE001
        # A corrupt entry can raise a dozen exception types from zipfile, NumPy and json, and all mean a miss.
        logger.debug("Store cache miss for %s: %r", key, error)
    else:
        logger.debug("Store cache hit for %s", key)
        return store

    store = build()
    if _compute_key(file_groups, settings) != key:
        logger.info("Not caching the store: its files changed during parsing")
        return store
    try:
        entry_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _save_entry(store, entry_path, key)
        _evict_entries(entry_path.parent)
    except (OSError, OutputError) as error:
        logger.info("Cannot update the store cache: %s", error)
    trim_heap()
    return store


def _compute_key(file_groups: Sequence[Mapping[str, Path]], settings: DataSettings) -> str:
    """Hash the data, the options that affect parsing, and the code that parses it."""
    digest = hashlib.sha256(repr(replace(settings, currency="auto")).encode())
    for source_path in *sorted(Path(__file__).parent.rglob("*.py")), COLUMN_NAMES_PATH:
        digest.update(source_path.read_bytes())
    for files in file_groups:
        # Within a directory, names affect parsing: orders.csv, or date=2025-01-06/part-0.parquet.
        significant_names = [name if len(files) > 1 or "/" in name else "" for name in files]
        digest.update(repr(significant_names).encode())
        for name, path in files.items():
            with wrap_read_errors(name), path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def _save_entry(store: Store, entry_path: Path, key: str) -> None:
    arrays: dict[str, Any] = {}
    dtypes: dict[str, str] = {}
    values: dict[str, Any] = {}
    for component in store.catalogue, store.purchases:
        for field in fields(component):
            value = getattr(component, field.name)
            if isinstance(value, np.ndarray):
                arrays[field.name] = _narrow_dtype(value)
                dtypes[field.name] = value.dtype.name
            else:
                values[field.name] = value
    metadata = {
        "key": key,
        "dtypes": dtypes,
        "values": values,
        "money": asdict(store.money),
        "customers": store.customers,
        "dropped_lines": store.dropped_lines,
        "has_dates": store.has_dates,
        "reading_report": asdict(store.reading_report),
    }
    with write_atomically(entry_path, overwrite=True) as temporary_path:
        np.savez(temporary_path, metadata=np.frombuffer(json.dumps(metadata).encode(), np.uint8), **arrays)


def _load_entry(entry_path: Path, key: str) -> Store:
    # The archive has a checksum for each array, which is verified as the array is read.
    with entry_path.open("rb") as file, np.load(file) as archive:
        arrays = dict(archive)
    metadata = json.loads(arrays["metadata"].tobytes())
    if metadata["key"] != key:
        raise ValueError(f"The entry has the key {metadata['key']}.")
    values = metadata["values"]
    for name, dtype in metadata["dtypes"].items():
        values[name] = cast_or_broadcast(arrays.pop(name), dtype)
    # Eviction orders entries by modification time.
    with suppress(OSError):
        os.utime(entry_path)
    return Store(
        title="",
        money=Money(**metadata["money"]),
        catalogue=Catalogue(**{field.name: values[field.name] for field in fields(Catalogue)}),
        customers=metadata["customers"],
        purchases=Purchases(**{field.name: values[field.name] for field in fields(Purchases)}),
        dropped_lines=metadata["dropped_lines"],
        has_dates=metadata["has_dates"],
        reading_report=ReadingReport(**metadata["reading_report"]),
    )


def _narrow_dtype(array: NDArray[Any]) -> NDArray[Any]:
    """Cast non-negative integers to the smallest type that holds them, which more than halves an entry's size."""
    if array.dtype.kind == "i" and array.min() >= 0:
        return array.astype(np.min_scalar_type(array.max()))
    return array


def _evict_entries(directory: Path) -> None:
    """Delete the least recently used entries until the total size is within `MAX_CACHE_BYTES`."""
    total_bytes = 0
    for entry_path in sorted(directory.iterdir(), key=lambda path: path.stat().st_mtime, reverse=True):
        total_bytes += entry_path.stat().st_size
        if total_bytes > MAX_CACHE_BYTES:
            entry_path.unlink()
