"""Post-processing of SVG screenshots."""

import html
import re

from rich.cells import cell_len

_TEXT_ELEMENT_PATTERN = re.compile(
    r'<text (?P<class_attribute>class="[^"]*") x="(?P<x>[^"]*)" (?P<y_attribute>y="[^"]*") '
    r'textLength="(?P<length>[^"]*)"(?P<extra_attributes>[^>]*)>(?P<text>[^<]*)</text>'
)
_FONT_FACE_OR_COMMENT_PATTERN = re.compile(r"@font-face\s*\{.*?\}|<!--.*?-->", re.DOTALL)
# The complement of the Char production of XML 1.0.
_NON_XML_CHARACTER_PATTERN = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_ZERO_WIDTH_JOINER = "\u200d"


def correct_text_widths(svg: str) -> str:
    """Size the text in `svg` by terminal cells, so that columns align in any writing system.

    Rich allots one cell to each character, which compresses CJK text and emoji and stretches combining accents.
    Each character that XML forbids, such as U+FFFE, becomes U+FFFD.
    """
    return _TEXT_ELEMENT_PATTERN.sub(_split_text_element, _NON_XML_CHARACTER_PATTERN.sub("\ufffd", svg))


def remove_external_resources(svg: str) -> str:
    """Remove web fonts and comments from `svg`, so that it fetches nothing and uses the viewer's monospace font."""
    return _FONT_FACE_OR_COMMENT_PATTERN.sub("", svg)


def _split_text_element(element: re.Match[str]) -> str:
    """Replace a `<text>` element with one correctly sized element for each run of equally wide characters."""
    text = html.unescape(element["text"])
    if all(cell_len(character) == 1 for character in text):
        return element[0]
    cell_width = float(element["length"]) / len(text)
    x = float(element["x"])
    run_elements = []
    for run in _split_by_character_width(text):
        run_width = cell_width * cell_len(run)
        attributes = f'{element["class_attribute"]} x="{x:g}" {element["y_attribute"]} textLength="{run_width:g}"'
        run_elements.append(f"<text {attributes}{element['extra_attributes']}>{html.escape(run)}</text>")
        x += run_width
    return "".join(run_elements)


def _split_by_character_width(text: str) -> list[str]:
    """Separate wide from narrow characters, because a browser distributes a run's extra width evenly."""
    runs: list[str] = []
    for character in text:
        if runs and _can_extend_run(runs[-1], character):
            runs[-1] += character
        else:
            runs.append(character)
    return runs


def _can_extend_run(run: str, character: str) -> bool:
    return cell_len(character) in (0, cell_len(run[0])) or run.endswith(_ZERO_WIDTH_JOINER)
