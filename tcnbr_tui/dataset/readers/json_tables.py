"""Reader for JSON and JSON Lines: lists of records, and objects that map each customer to a list of baskets."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.ambiguity import make_bad_lines_error
from tcnbr_tui.dataset.readers.columns import NESTED_VALUE, Column, Table
from tcnbr_tui.dataset.readers.files import validate_column_count, validate_density, validate_size, wrap_decoding_errors
from tcnbr_tui.dataset.readers.headers import get_name_concepts
from tcnbr_tui.errors import DataError
from tcnbr_tui.text import escape_control_characters

_Record = dict[str, Any]

# A CSV header can start with a bracket too, as in "[Date],[Customer]".
_JSON_START = re.compile(
    rb"""
    (\xef\xbb\xbf | \xff\xfe | \xfe\xff)? \s*
    (```\w*\s* | (//|\#)[^\n]*\n\s* | /\*[^*]*\*/\s*)*  # a Markdown fence, or comments, which the parser reports
    (\[\s*[\[{\]] | \{\s*["'}])
    """,
    re.VERBOSE,
)
_MARKDOWN_FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")
# The field's files pad a history with this basket at both ends.
_PADDING_BASKET = [-1]
_PRODUCT_CONCEPTS = {"product", "item", "sku", "count", "order", "line"}
_PRODUCT_ID_CONCEPTS = ({"sku"}, {"product"}, {"product", "id"})
_BATCH_LINE_COUNT = 1_000
_VAGUE_KEYS = ("id", "name", "code", "number")


def is_json(content: bytes) -> bool:
    """Return whether `content` starts like a JSON array or object, in UTF-8 or UTF-16."""
    return _JSON_START.match(content[:1000].replace(b"\0", b"")) is not None


def read_json(name: str, content: bytes, settings: DataSettings) -> list[Table]:
    """Return the tables in a JSON or JSON Lines file. An object with several lists of records gives one for each.

    Raises:
        DataError: If the text is not valid JSON, has another shape, or exceeds a size limit.
    """
    encoding = json.detect_encoding(content) if settings.encoding == "auto" else settings.encoding
    with wrap_decoding_errors(name, encoding):
        text = content.decode(encoding).removeprefix("\ufeff")
    if re.match(r"\s*```", text):
        text = _MARKDOWN_FENCE.sub("", text)
    try:
        document, skipped_counts = _parse_document(name, text, settings)
        first_table, *other_tables = _convert_document(name, document)
    except RecursionError as error:
        raise DataError(f"{name} has too many levels of nesting.") from error
    return [replace(first_table, skipped_counts=skipped_counts), *other_tables]


def _parse_document(name: str, text: str, settings: DataSettings) -> tuple[Any, Counter[str]]:
    """Return the document, which for JSON Lines is a list, and the number of lines that were skipped."""

    def build_object(pairs: list[tuple[str, Any]]) -> _Record:
        record = dict(pairs)
        if len(record) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise DataError(f"{name} has an object with the key {key[:60]!r} twice. Remove or rename one.")
        return record

    decoder = json.JSONDecoder(object_pairs_hook=build_object)
    try:
        return decoder.decode(text), Counter()
    except ValueError as error:
        document_error = error
    all_lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    lines = [(number, line) for number, line in enumerate(all_lines, 1) if line.strip()]
    records = []
    problems = []
    # In a formatted document the lines are indented, or end with a comma.
    if sum(line[0] == "{" and line.rstrip()[-1] == "}" for _, line in lines) >= len(lines) / 2:
        for start in range(0, len(lines), _BATCH_LINE_COUNT):
            batch = lines[start : start + _BATCH_LINE_COUNT]
            # As one array, the lines are decoded faster, and their records share the strings of their keys.
            with suppress(ValueError):
                batch_records = decoder.decode(f"[{','.join(line for _, line in batch)}]")
                if len(batch_records) == len(batch):
                    records += batch_records
                    continue
            for number, line in batch:
                try:
                    records.append(decoder.decode(line))
                except ValueError as error:
                    problems.append(f"{name}, line {number} is not valid JSON: {str(error).partition(':')[0]}.")
    if not records:
        raise DataError(f"{name} is not valid JSON: {document_error}.") from document_error
    if problems and settings.bad_lines == "reject":
        raise make_bad_lines_error(problems[0], f"{len(problems):,} of {len(lines):,} lines")
    return records, +Counter({"invalid JSON": len(problems)})


def _convert_document(name: str, document: Any) -> list[Table]:
    # JSON Lines can have one customer a line, and a file can group its customers by fold.
    groups = document if isinstance(document, list) else list(document.values())
    for basket_maps in [document], groups:
        if basket_maps and all(map(_is_basket_map, basket_maps)):
            return [_convert_baskets(name, basket_maps)]
    if isinstance(document, list) and all(isinstance(record, dict) for record in document):
        return [_convert_records(name, document)]
    record_lists = dict(_find_record_lists(document)) if isinstance(document, dict) else {}
    if not record_lists or len(record_lists) > 20:
        raise DataError(
            f"{name} is JSON of an unsupported shape. Expected a list of records, or an object that maps each customer "
            'to a list of baskets, as in {"c1": [["tea", "jam"], ["tea"]]}.'
        )
    if len(record_lists) == 1:
        return [_convert_records(name, *record_lists.values())]
    return [_convert_records(f"{escape_control_characters(key)} in {name}", rows) for key, rows in record_lists.items()]


def _find_record_lists(wrapper: _Record) -> Iterator[tuple[str, list[_Record]]]:
    """Yield the lists of records in an object such as an API response, each with its key."""
    for key, value in wrapper.items():
        if isinstance(value, dict):
            yield from _find_record_lists(value)
        elif _is_record_list(value):
            yield key, value


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and all(isinstance(element, dict) for element in value)


def _is_basket_map(value: Any) -> bool:
    if not isinstance(value, dict) or not any(value.values()):
        return False
    return all(
        isinstance(baskets, list) and all(isinstance(basket, list) for basket in baskets) for baskets in value.values()
    )


def _convert_baskets(name: str, basket_maps: Sequence[Mapping[str, list[list[Any]]]]) -> Table:
    customer_counts = Counter(customer for basket_map in basket_maps for customer in basket_map)
    customer, occurrence_count = customer_counts.most_common(1)[0]
    if occurrence_count > 1:
        raise DataError(
            f"{name} has several lists of baskets for customer {customer[:60]!r}. Merge them, oldest first."
        )
    customers: list[str] = []
    order_numbers: list[int] = []
    products: list[Any] = []
    for basket_map in basket_maps:
        for customer, baskets in basket_map.items():
            for order_number, basket in enumerate(baskets, 1):
                if basket != _PADDING_BASKET:
                    customers += [customer] * len(basket)
                    order_numbers += [order_number] * len(basket)
                    products += basket
    validate_size(name, len(products), "lines")
    frame = pd.DataFrame(
        {"customer": customers, "order number": order_numbers, "product": pd.Series(products, dtype=object)}
    )

    def locate_row(row: int) -> str:
        return f"{name}, customer {frame['customer'][row][:60]!r}, basket {frame['order number'][row]}"

    columns = [Column.from_series(key, frame[key], locate_row, index + 1) for index, key in enumerate(frame.columns)]
    return Table(name, columns, is_basket_list=True)


def _convert_records(source: str, records: Sequence[_Record]) -> Table:
    """Return a row for each record or, if the records have a list of products, for each product."""
    cell_types = set(map(type, chain.from_iterable(map(dict.values, records))))
    if dict in cell_types:
        records = list(map(_flatten_record, records))
    has_lists = not cell_types.isdisjoint((dict, list))
    record_numbers = np.arange(1, len(records) + 1)
    # Customers can contain orders, which contain products.
    while has_lists and (list_key := _find_product_list_key(records)) is not None:
        row_counts = [len(_get_elements(record, list_key)) for record in records]
        validate_size(source, sum(row_counts), "lines")
        record_numbers = np.repeat(record_numbers, row_counts)
        records = list(_expand_records(records, list_key))
    keys = dict.fromkeys(chain.from_iterable(records))
    validate_size(source, len(records), "lines")
    validate_column_count(source, len(keys))
    validate_density(source, len(records) * len(keys), sum(map(len, records)))

    def locate_row(row: int) -> str:
        return f"{source}, record {record_numbers[row]}"

    columns = []
    for position, key in enumerate(keys, 1):
        cells = [record.get(key) for record in records]
        if has_lists:
            cells = [NESTED_VALUE if isinstance(cell, list) else cell for cell in cells]
        columns.append(Column.from_series(key, pd.Series(cells, dtype=object), locate_row, position))
    return Table(source, columns)


def _flatten_record(record: _Record, prefix: str = "") -> _Record:
    """Replace each nested object with its members, under keys such as "customer.id"."""
    flat_record: _Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat_record |= _flatten_record(value, f"{prefix}{key}.")
        else:
            flat_record[prefix + key] = value
    return flat_record


def _find_product_list_key(records: Sequence[_Record]) -> str | None:
    """Return the key of the lists that hold the products or the orders, judged by its name or by their keys."""
    examples = {key: value for record in records for key, value in record.items() if isinstance(value, list) and value}
    for key in examples:
        concepts = get_name_concepts(key) | get_name_concepts(key.removesuffix("s"))
        if concepts & {*_PRODUCT_CONCEPTS, "transaction"} and not concepts & {"other", "discount", "sent"}:
            return key
    for key, elements in examples.items():
        if _is_record_list(elements) and any(get_name_concepts(name) & _PRODUCT_CONCEPTS for name in elements[0]):
            return key
    return None


def _get_elements(record: _Record, list_key: str) -> list[Any]:
    """Return the list under `list_key`. A record without elements still gives a row, so that it is counted."""
    value = record.get(list_key)
    return (value or [None]) if isinstance(value, list) else [value]


def _expand_records(records: Sequence[_Record], list_key: str) -> Iterator[_Record]:
    """Yield a record for each element under `list_key`, with the other members of its parent."""
    has_orders = get_name_concepts(list_key.removesuffix("s")) <= {"order", "transaction"}
    examples = (element for record in records for element in _get_elements(record, list_key))
    child_keys = {key for element in examples if isinstance(element, dict) for key in _flatten_record(element)}
    has_nested_list = any(
        isinstance(value, list)
        for record in records[:100]
        for element in _get_elements(record, list_key)
        for value in (element.values() if isinstance(element, dict) else [element])
    )
    parent_noun, child_noun = ("customer", "order") if has_orders and has_nested_list else ("order", "item")
    child_names = {key: f"{child_noun} {key}" for key in _VAGUE_KEYS}
    if child_noun == "item" and any(get_name_concepts(key) in _PRODUCT_ID_CONCEPTS for key in child_keys):
        child_names["id"] = "line id"
    for record in records:
        parent = {
            f"{parent_noun} {key}" if key in child_keys or key in _VAGUE_KEYS else key: value
            for key, value in record.items()
            if key != list_key
        }
        for number, element in enumerate(_get_elements(record, list_key), 1):
            if isinstance(element, dict):
                members = _flatten_record(element).items()
                yield parent | {child_names.get(key, key): value for key, value in members}
            elif isinstance(element, list):
                yield parent | {"order number": number, "product": element}
            elif element is None:
                yield parent
            else:
                yield parent | {"product" if has_orders else list_key: element}
