"""Generate `api.md` from the docstrings of the public interface: `python docs/make_api_reference.py`."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import tcnbr_tui

OUTPUT_PATH = Path(__file__).with_name("api.md")
HEADER = """# API reference

`python docs/make_api_reference.py` generates this page from the docstrings. [Python](python.md) has an example.
Every name is imported from `tcnbr_tui`."""

# These classes also have members for the package's own use, which may change in any release.
STABLE_MEMBERS = {
    "Cart": ("state", "apply", "report"),
    "History": ("times_bought", "popularity", "recent_share", "trips_of", "trips_with", "price_list", "derived"),
    "State": (),
    "Store": ("how_read",),
}
SECTION_HEADING = re.compile(r"^(Args|Attributes|Returns|Yields|Raises|Examples?):\n", re.MULTILINE)


def render_docstring(definition: object) -> str:
    """Convert a Google-style docstring to Markdown."""
    summary, *sections = SECTION_HEADING.split(inspect.getdoc(definition) or "")
    paragraphs = [summary.strip()]
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading.startswith("Example"):
            paragraphs.append(body.rstrip())
        elif heading in ("Returns", "Yields"):
            paragraphs.append(f"{heading}: {' '.join(body.split())}")
        else:
            entries = re.findall(r"^    (\S+): (.*(?:\n     .*)*)", body, re.MULTILINE)
            bullets = [f"- `{name}`: {' '.join(description.split())}" for name, description in entries]
            paragraphs += [f"{heading}:", "\n".join(bullets)]
    return "\n\n".join(paragraphs)


def format_signature(name: str, definition: object) -> str:
    """Return `name` with the parameters of `definition`, without annotations, `self` or internal callbacks."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(definition).parameters.values()
        if parameter.name != "self" and not inspect.isfunction(parameter.default)
    ]
    return f"{name}{inspect.Signature(parameters)}"


def iter_class_sections(name: str, definition: type) -> Iterator[str]:
    """Yield the heading and the text of a class and of each of its stable members."""
    has_public_constructor = name not in STABLE_MEMBERS and not issubclass(definition, Exception)
    yield f"## `{format_signature(name, definition) if has_public_constructor else name}`"
    yield render_docstring(definition)
    for member_name in STABLE_MEMBERS.get(name, vars(definition)):
        member = getattr(definition, member_name)
        if member_name.startswith("_"):
            continue
        if inspect.isfunction(member):
            yield f"### `{format_signature(f'{name}.{member_name}', member)}`"
            yield render_docstring(member)
        elif isinstance(member, property | cached_property):
            yield f"### `{name}.{member_name}`"
            yield render_docstring(member)


def render_api_reference() -> str:
    """Return the whole page, with the functions before the classes."""
    sections = [HEADER]
    for name in sorted(tcnbr_tui.__all__, key=lambda name: (name[0].isupper(), name)):
        definition = getattr(tcnbr_tui, name)
        if inspect.isclass(definition):
            sections += iter_class_sections(name, definition)
        else:
            sections += [f"## `{format_signature(name, definition)}`", render_docstring(definition)]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_api_reference(), encoding="utf-8")
