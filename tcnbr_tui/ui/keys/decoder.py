"""Turns the bytes from a terminal into text that Textual's parser reads correctly and without delay."""

import re
from codecs import getincrementaldecoder

# All in seconds.
DEFAULT_ESCAPE_TIMEOUT = 0.01
SEQUENCE_TIMEOUT = 0.25

_ESCAPE = b"\x1b"
# The Kitty protocol's form of the Escape key, after which the parser waits for no further character.
_UNAMBIGUOUS_ESCAPE = "\x1b[27u"
_PASTE_START = b"\x1b[200~"
_PASTE_END = b"\x1b[201~"
_INCOMPLETE_SEQUENCE_PATTERN = re.compile(rb"\x1b(\[[\d;:<?$]{0,32}|\[M[^\x1b]{0,2}|O)?\Z")
# A complete key, mouse, focus or paste sequence, without its leading ESC.
_SEQUENCE_SUFFIX_PATTERN = re.compile(rb"\[[\d;:<?$]*[A-DFHIMOP-SZmuy~]|O[A-DFHP-S]")
# An X10 mouse report has one raw byte each for the button, the column and the row.
_X10_MOUSE_PATTERN = re.compile(rb"\x1b\[M([^\x1b]{3})")
_X10_OFFSET = 32
_X10_RELEASE = 0b11
# The bits of a button code other than the modifier keys: the button, motion and the wheel.
_X10_BUTTON_MASK = 0b1100011


class InputDecoder:
    """Buffers incomplete escape sequences, converts X10 mouse reports, and discards invalid UTF-8.

    Args:
        escape_timeout: The seconds after which an ESC with no following byte is the Escape key.
    """

    def __init__(self, escape_timeout: float = DEFAULT_ESCAPE_TIMEOUT) -> None:
        self._escape_timeout = escape_timeout
        self._utf8_decoder = getincrementaldecoder("utf-8")(errors="ignore")
        self._incomplete_sequence = b""
        self._last_input_time = 0.0
        self._follows_escape_key = False
        self._is_in_paste = False

    @property
    def deadline(self) -> float | None:
        """The time at which `flush_expired` releases the buffered bytes, or None if there are none."""
        if not self._incomplete_sequence:
            return None
        return self._last_input_time + (self._escape_timeout if self._has_lone_escape else SEQUENCE_TIMEOUT)

    @property
    def _has_lone_escape(self) -> bool:
        return self._incomplete_sequence == _ESCAPE and not self._is_in_paste

    def decode_bytes(self, data: bytes, now: float) -> str:
        """Return the text of `data`, which was read at the time `now`, up to any incomplete escape sequence."""
        is_recent = now - self._last_input_time < SEQUENCE_TIMEOUT
        if self._follows_escape_key and is_recent and _SEQUENCE_SUFFIX_PATTERN.match(data):
            # A slow connection split a sequence after its ESC. The remainder must not be read as typed keys.
            data = _ESCAPE + data
        self._follows_escape_key = False
        self._last_input_time = now

        data = self._incomplete_sequence + data
        match = _INCOMPLETE_SEQUENCE_PATTERN.search(data)
        self._incomplete_sequence = match[0] if match else b""
        data = data.removesuffix(self._incomplete_sequence)
        if _PASTE_START in data or _PASTE_END in data:
            self._is_in_paste = data.rfind(_PASTE_START) > data.rfind(_PASTE_END)
        return self._utf8_decoder.decode(_X10_MOUSE_PATTERN.sub(_convert_to_sgr_report, data))

    def flush_expired(self, now: float) -> str:
        """Return the Escape key if `deadline` has passed after a lone ESC. A truncated sequence is discarded."""
        deadline = self.deadline
        if deadline is None or now < deadline:
            return ""
        self._follows_escape_key = self._has_lone_escape
        self._incomplete_sequence = b""
        return _UNAMBIGUOUS_ESCAPE if self._follows_escape_key else ""


def _convert_to_sgr_report(match: re.Match[bytes]) -> bytes:
    """Return the SGR form of an X10 mouse report, which is the only form that Textual reads."""
    button, column, row = (byte - _X10_OFFSET for byte in match[1])
    if button < 0 or column < 1 or row < 1:
        return b""
    if button & _X10_BUTTON_MASK == _X10_RELEASE:
        # X10 does not report which button was released.
        return b"\x1b[<0;%d;%dm" % (column, row)
    return b"\x1b[<%d;%d;%dM" % (button, column, row)
