"""Returns freed memory to the operating system."""

import ctypes
import sys


def trim_heap() -> None:
    """Release the free pages of the C heap, where the C library supports it.

    Parsing a file and scoring a new day both free many large arrays, which glibc would otherwise retain.
    """
    if sys.platform == "linux":
        malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
        if malloc_trim is not None:
            malloc_trim(0)
