"""The decoding of terminal input, with an explicit clock."""

import pytest
from textual._xterm_parser import XTermParser

from tcnbr_tui.ui.keys.decoder import InputDecoder


def decode_chunks(*chunks, interval):
    """Return a description of each event that `chunks` give when they arrive `interval` seconds apart."""
    decoder = InputDecoder()
    text = ""
    for index, chunk in enumerate(chunks):
        text += decoder.decode_bytes(chunk, index * interval)
        text += decoder.flush_expired((index + 1) * interval)
    return [describe_event(event) for event in XTermParser().feed(text)]


def describe_event(event):
    if hasattr(event, "button"):
        return type(event).__name__, event.x, event.y
    return getattr(event, "key", None) or event.text


def test_decoder_any_split_of_fast_input_gives_same_events():
    data = "a\x1b[A台\x1bOB\x1b[<0;5;7M\x1b[200~x y\x1b[201~".encode() + b"\x1b[M \xc8\x25\x1b[M#\xc8\x25"
    expected = ["a", "up", "台", "down", ("MouseDown", 4, 6), "x y", ("MouseDown", 167, 4), ("MouseUp", 167, 4)]
    for index in range(1, len(data)):
        assert decode_chunks(data[:index], data[index:], interval=0.005) == expected, index


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ([b"\x1b"], ["escape"]),
        ([b"\x1b\x1b"], ["escape", "escape"]),
        ([b"\x1b", b"[", b"a"], ["escape", "left_square_bracket", "a"]),
        ([b"\x1b[", b"A"], ["up"]),
        ([b"\x1b[<0;", b"5;7", b"M"], [("MouseDown", 4, 6)]),
        ([b"\x1b", b"[A"], ["escape", "up"]),
        ([b"\x1b[200~q\x1b", b"[201~"], ["q"]),
        ([b"\xff\xe9", b"q\xc3"], ["q"]),
    ],
)
def test_decoder_slow_or_invalid_input_gives_no_spurious_character(chunks, expected):
    assert decode_chunks(*chunks, interval=0.02) == expected
