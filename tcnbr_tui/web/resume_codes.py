"""Resume codes, which open a student's work in another browser, and the limit on attempts to guess one."""

import secrets
import unicodedata
from collections import deque
from collections.abc import Callable
from time import monotonic

MAX_FAILURES_PER_ADDRESS = 10
"""The number of wrong codes that one network address may enter per minute."""
MAX_FAILURES = 60
"""The number of wrong codes that all clients together may enter per minute."""

# Crockford's Base32, which omits the letters that resemble digits. Eight characters hold 40 bits.
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LOOKALIKE_TABLE = str.maketrans("OIL", "011")
_GROUP_LENGTH = 4
_WINDOW_SECONDS = 60


def generate_resume_code() -> str:
    """Return a random code such as `7KQ2-M9XD`."""
    return normalize_resume_code("".join(secrets.choice(_ALPHABET) for _ in range(2 * _GROUP_LENGTH)))


def normalize_resume_code(text: str) -> str:
    """Return the canonical spelling of a typed code, ignoring case, separators and letters mistaken for digits."""
    characters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text))).upper().translate(_LOOKALIKE_TABLE)
    return f"{characters[:_GROUP_LENGTH]}-{characters[_GROUP_LENGTH:]}"


class AttemptLimiter:
    """Limits the failed attempts in a sliding window, for each network address and in total.

    Args:
        get_time: Returns the current time in seconds.
    """

    def __init__(self, get_time: Callable[[], float] = monotonic) -> None:
        self._get_time = get_time
        self._attempts: deque[tuple[float, str]] = deque()

    def acquire_attempt(self, address: str) -> bool:
        """Count an attempt from `address` as failed in advance, or return False if it would exceed a limit."""
        now = self._get_time()
        while self._attempts and self._attempts[0][0] <= now - _WINDOW_SECONDS:
            self._attempts.popleft()
        address_count = sum(source == address for _, source in self._attempts)
        if address_count >= MAX_FAILURES_PER_ADDRESS or len(self._attempts) >= MAX_FAILURES:
            return False
        self._attempts.append((now, address))
        return True

    def refund_attempt(self, address: str) -> None:
        """Stop counting the latest attempt from `address`, which has succeeded."""
        for attempt in reversed(self._attempts):
            if attempt[1] == address:
                self._attempts.remove(attempt)
                return
