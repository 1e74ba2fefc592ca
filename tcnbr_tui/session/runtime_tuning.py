"""Thread and memory settings that let the process respond to a key press within one frame."""

import ctypes
import gc
import os
import sys
from contextlib import suppress
from importlib.util import find_spec

# A background thread that runs pure Python holds the GIL for this many seconds at a time. The default is 5 ms.
_THREAD_SWITCH_INTERVAL = 0.0005
# A repaint allocates several thousand objects, nearly all of which reference counting frees.
_GC_ALLOCATION_THRESHOLD = 10_000
# Python would start a full collection after 10.
_MAX_MIDDLE_COLLECTION_COUNT = 5


def tune_runtime() -> None:
    """Shorten the thread switch interval and make garbage collections less frequent."""
    sys.setswitchinterval(_THREAD_SWITCH_INTERVAL)
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)


def link_extension(module_name: str) -> None:
    """Load the shared library of the extension module `module_name`, so that its import does not block other threads.

    An import holds the GIL while the dynamic linker runs, whereas a call through `ctypes` releases it. This does
    nothing except on Linux, and leaves any error for the import to report.
    """
    dlopen = getattr(ctypes.CDLL(None), "dlopen", None) if sys.platform == "linux" else None
    if dlopen is None:
        return
    with suppress(ImportError):
        spec = find_spec(module_name)
        if spec is not None and spec.origin is not None:
            dlopen(os.fsencode(spec.origin), sys.getdlopenflags())


def freeze_gc() -> None:
    """Exclude all existing objects from garbage collection, then enable the collector.

    Modules and the dataset live until exit. Unless they are frozen, every full collection traverses them.
    """
    gc.freeze()
    gc.enable()


def collect_garbage_early() -> None:
    """Run a collection of the older generations before it is due. Call this between two keys.

    A closed screen is cyclic garbage. Left to accumulate, it pauses some later key for several frames.
    """
    _, young_collection_count, middle_collection_count = gc.get_count()
    if young_collection_count > 0:
        gc.collect(2 if middle_collection_count >= _MAX_MIDDLE_COLLECTION_COUNT else 1)
