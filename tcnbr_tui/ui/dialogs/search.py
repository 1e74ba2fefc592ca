"""Incremental search over the products, the customers or the actions."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding
from textual.fuzzy import Matcher
from textual.widgets import Input

from tcnbr_tui.analysis.customer_history import compute_amounts_paid, compute_repeat_shares, count_repeats
from tcnbr_tui.arrays import Floats, Ints, Mask
from tcnbr_tui.config.choices import LabelStyle
from tcnbr_tui.dataset.history import GUEST
from tcnbr_tui.dataset.prices import PriceList
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import CommandError
from tcnbr_tui.heap import trim_heap
from tcnbr_tui.reporting.formatting import format_percent
from tcnbr_tui.scripting.screens import ScreenName
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.commands import Open
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.dialogs.base import Dialog, KeyHint
from tcnbr_tui.ui.keys.actions import KeyLookup, get_screen_actions
from tcnbr_tui.ui.widgets.panes import SCROLLBAR_WIDTH, LinePane, RowPane
from tcnbr_tui.ui.widgets.text import MUTED, PLAIN, STRONG, Line, fit_text

_COMPARISON_PATTERN = re.compile(r"(?P<operator><=|>=|<|>|=)(?P<number>\d+\.?\d*)(?P<unit>%?)")
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
# A fixed-width bytes array allocates the length of its longest text for every entry.
_MAX_TEXT_BYTES = 400
_MAX_ID_WIDTH = 24
_GUEST_LABEL = "guest"


class SearchIndex:
    """A case-insensitive substring index with numeric filters.

    Args:
        texts: For each entry, its fields joined by spaces.
        numeric_fields: Functions that return a value for each entry, keyed by the unit that selects them in a
            comparison: "" for `>10`, and "%" for `>50%`.
    """

    def __init__(self, texts: Iterable[str], numeric_fields: Mapping[str, Callable[[], Floats]]) -> None:
        self._texts = np.array([_normalize_text(f" {text} ")[:_MAX_TEXT_BYTES] for text in texts])
        trim_heap()
        self._numeric_fields = numeric_fields

    def find_matches(self, query: str, entries: Ints) -> Ints:
        """Return the `entries` that match every term of `query`.

        Entries in which a term is a whole word come first. Otherwise the order of `entries` is preserved.
        """
        text_terms = []
        for term in query.split():
            comparison = _COMPARISON_PATTERN.fullmatch(term)
            if comparison is not None and comparison["unit"] in self._numeric_fields:
                values = self._numeric_fields[comparison["unit"]]()
                compare = _OPERATORS[comparison["operator"]]
                entries = entries[compare(values[entries], float(comparison["number"]))]
            else:
                entries = entries[_match_substring(self._texts, term)[entries]]
                text_terms.append(term)
        for term in text_terms:
            has_whole_word = _match_substring(self._texts[entries], f" {term} ")
            entries = entries[np.argsort(~has_whole_word, kind="stable")]
        return entries


def _match_substring(texts: NDArray[np.bytes_], substring: str) -> Mask:
    return np.strings.find(texts, _normalize_text(substring)) >= 0


def _normalize_text(text: str) -> bytes:
    return text.casefold().encode(errors="replace")


@lru_cache(maxsize=1)
def build_product_index(store: Store, price_list: PriceList) -> SearchIndex:
    """Return a cached index of each product's ID, category, price and name. Comparisons apply to the price."""
    catalogue = store.catalogue
    prices = price_list.prices.tolist()
    price_texts = {price: str(store.money.to_decimal(price)) for price in set(prices)}
    # The last entry serves `NO_CATEGORY`, which is -1.
    category_names = [*catalogue.category_names, ""]
    rows = zip(catalogue.ids, catalogue.categories.tolist(), prices, catalogue.display_names, strict=True)
    texts = (
        f"{product_id} {category_names[category]} {price_texts[price]} {name}"
        for product_id, category, price, name in rows
    )
    return SearchIndex(texts, {"": lambda: price_list.prices / 10**store.money.decimals})


@lru_cache(maxsize=1)
def build_customer_index(store: Store) -> SearchIndex:
    """Return a cached index of each customer's ID and number. Comparisons apply to trips and repeat percentage."""
    numbers = np.zeros(len(store.customers), np.int64)
    numbers[store.repeat_customers] = np.arange(1, len(store.repeat_customers) + 1)
    rows = zip(store.customers, numbers.tolist(), strict=True)
    texts = (f"{customer_id} #{number}" if number else customer_id for customer_id, number in rows)
    numeric_fields: dict[str, Callable[[], Floats]] = {
        "": lambda: store.trip_counts.astype(np.float64),
        "%": lambda: np.round(100 * compute_repeat_shares(store)),
    }
    return SearchIndex(texts, numeric_fields)


@dataclass(frozen=True)
class SearchColumn:
    """A column of search results.

    Attributes:
        heading: The column's heading.
        width: The width in cells. For a flexible column it is the minimum.
        is_flexible: Whether the column takes the width that the others leave.
        is_right_aligned: Whether cells are right-aligned.
        priority: A narrow dialog omits the columns with the lowest priority.
    """

    heading: str
    width: int
    is_flexible: bool = False
    is_right_aligned: bool = False
    priority: int = 0


def _compute_column_widths(columns: Sequence[SearchColumn], total_width: int) -> dict[int, int]:
    """Return the width of each column that fits in `total_width`, by index. A space precedes each column."""
    widths = {index: column.width for index, column in enumerate(columns)}

    def get_unused_width() -> int:
        return total_width - sum(width + 1 for width in widths.values())

    flexible_index = next(index for index, column in enumerate(columns) if column.is_flexible)
    for index in sorted(widths, key=lambda index: columns[index].priority):
        if get_unused_width() < 0 and index != flexible_index:
            del widths[index]
    widths[flexible_index] += get_unused_width()
    return widths


class SearchDialog(Dialog):
    """A search input above a table of matching entries, each of which is identified by an integer.

    Args:
        title: The dialog's title.
        placeholder: The text of the empty input.
        columns: The table's columns.
        find_matches: Returns the entries that match a query, in display order.
        format_cells: Returns the text of each column for an entry.
        on_select: Called with the selected entry after the dialog has closed.
        on_highlight: Called with the entry under the cursor after it has been painted.
        initial_cursor: The highlighted row while the query is empty.
    """

    BINDINGS = [
        Binding("up", "move_cursor(-1)"),
        Binding("down", "move_cursor(1)"),
        Binding("pageup", "move_page(-1)", priority=True),
        Binding("pagedown", "move_page(1)", priority=True),
    ]

    def __init__(
        self,
        title: str,
        *,
        placeholder: str,
        columns: Sequence[SearchColumn],
        find_matches: Callable[[str], Ints],
        format_cells: Callable[[int], list[str]],
        on_select: Callable[[int], object],
        on_highlight: Callable[[int], object] | None = None,
        initial_cursor: int = 0,
    ) -> None:
        super().__init__(title, (KeyHint("up,down", "move"), KeyHint("enter", "choose"), KeyHint("escape", "cancel")))
        self._placeholder = placeholder
        self._columns = columns
        self._find_matches = find_matches
        self._format_cells = format_cells
        self._select_callback = on_select
        self._highlight_callback = on_highlight
        self._initial_cursor = initial_cursor
        self._get_column_widths = cache(partial(_compute_column_widths, columns))
        self._matches = find_matches("")
        self._heading_pane = LinePane(id="heading")
        self._match_pane = _MatchPane(id="matches")

    def compose_body(self) -> ComposeResult:
        """Yield the input and the table."""
        yield Input(placeholder=self._placeholder, compact=True)
        yield self._heading_pane
        yield self._match_pane

    def on_mount(self) -> None:
        headings = [column.heading for column in self._columns]
        self._heading_pane.set_lines(1, lambda row, width: self._render_cells(headings, STRONG))
        self._show_matches(self._initial_cursor)

    def on_input_changed(self, message: Input.Changed) -> None:
        self._matches = self._find_matches(message.value)
        self._show_matches(0 if message.value else self._initial_cursor)
        self._notify_highlight()

    def on_input_submitted(self) -> None:
        self._select_highlighted_entry()

    def on_row_pane_cursor_moved(self) -> None:
        self._notify_highlight()

    def on_row_pane_row_activated(self) -> None:
        self._select_highlighted_entry()

    def action_move_cursor(self, row_offset: int) -> None:
        self._match_pane.action_move_cursor(row_offset)

    def action_move_page(self, page_offset: int) -> None:
        self._match_pane.action_move_page(page_offset)

    def _notify_highlight(self) -> None:
        if self._matches.size and self._highlight_callback is not None:
            self.call_after_refresh(self._highlight_callback, self._matches.item(self._match_pane.cursor))

    def _select_highlighted_entry(self) -> None:
        if self._matches.size and self.close_if_active():
            self._select_callback(self._matches.item(self._match_pane.cursor))

    def _show_matches(self, cursor: int) -> None:
        matches = self._matches

        def render_match(row: int, width: int) -> Line:
            return self._render_cells(self._format_cells(matches.item(row)), PLAIN)

        if matches.size:
            self._match_pane.set_rows(len(matches), render_match, cursor=cursor)
        else:
            self._match_pane.set_rows(0, lambda row, width: [(" Nothing matches.", MUTED)], footer_line_count=1)

    def _render_cells(self, cells: list[str], style: str) -> Line:
        widths = self._get_column_widths(self._heading_pane.size.width - SCROLLBAR_WIDTH - 1)
        line: Line = []
        for index, width in widths.items():
            cell = cells[index].rjust(width) if self._columns[index].is_right_aligned else cells[index]
            line.append((f" {fit_text(cell, width)}", style))
        return line


class _MatchPane(RowPane, can_focus=False):
    """Displays its cursor although the input has the focus."""

    ALWAYS_SHOW_CURSOR = True


@lru_cache(maxsize=1)
def _measure_product_ids(store: Store) -> int:
    return _measure_ids(store.catalogue.ids)


@lru_cache(maxsize=1)
def _measure_customer_ids(store: Store) -> int:
    return max(_measure_ids(store.customers), len(_GUEST_LABEL))


def _measure_ids(ids: Sequence[str]) -> int:
    """Return the width of the ID column. Plain ASCII, which nearly all IDs are, is measured without escaping."""
    all_text = "".join(ids)
    is_plain = all_text.isascii() and all_text.isprintable()
    widths = map(len, ids) if is_plain else map(cell_len, map(escape_control_characters, ids))
    return min(max(len("ID"), max(widths)), _MAX_ID_WIDTH)


def create_product_search(title: str, view: SessionView, on_select: Callable[[int], object]) -> SearchDialog:
    """Return a search over the catalogue, ordered by popularity on the trip's day.

    Args:
        title: The dialog's title.
        view: Supplies the catalogue, the prices and the popularity.
        on_select: Called with the index of the selected product.
    """
    store = view.store
    catalogue = store.catalogue
    history = view.forecast.history

    def find_products(query: str) -> Ints:
        if not query:
            return history.popularity_order
        return build_product_index(store, view.state.price_list).find_matches(query, history.popularity_order)

    def format_cells(product: int) -> list[str]:
        return [
            catalogue.get_label(product, LabelStyle.ALIAS),
            catalogue.ids[product],
            catalogue.get_category_name(product),
            store.money.format_number(view.state.get_price(product)),
            f"{history.popularity[product]:,.0f}",
        ]

    max_price = store.money.format_number(int(view.state.price_list.prices.max()))
    max_popularity = f"{history.popularity.max():,.0f}"
    columns = [
        SearchColumn("name", 22, is_flexible=True) if catalogue.names else SearchColumn("alias", 10, is_flexible=True),
        SearchColumn("ID", _measure_product_ids(store), priority=2),
        SearchColumn("category", 20),
        SearchColumn("price", max(len(max_price), len("price")), is_right_aligned=True, priority=3),
        SearchColumn("sold", max(len(max_popularity), len("sold")), is_right_aligned=True, priority=1),
    ]
    return SearchDialog(
        title,
        placeholder=f"{columns[0].heading}, ID, category, or a price: <50",
        columns=columns,
        find_matches=find_products,
        format_cells=format_cells,
        on_select=on_select,
    )


def create_customer_search(
    store: Store,
    on_select: Callable[[Open], object],
    on_highlight: Callable[[Open], object],
) -> SearchDialog:
    """Return a search over the customers, in which a guest comes first and those with a single trip last.

    Args:
        store: The open dataset.
        on_select: Called with the command that opens the selected customer.
        on_highlight: Called with the command that would open the customer under the cursor.
    """
    default_order = np.argsort(store.trip_counts < 2, kind="stable")

    def find_customers(query: str) -> Ints:
        matches = build_customer_index(store).find_matches(query, default_order) if query else default_order
        if _GUEST_LABEL.startswith(query.strip().casefold()):
            matches = np.append(GUEST, matches)
        try:
            exact_match = store.find_customer(query.strip())
        except CommandError:
            return matches
        # The customer that `--user` would open comes first.
        return np.append(exact_match, matches[matches != exact_match])

    @cache
    def format_cells(customer: int) -> list[str]:
        if customer == GUEST:
            return ["", _GUEST_LABEL, "0", "", "no history"]
        number = store.get_customer_number(customer)
        trips = store.get_customer_trips(customer)
        total_paid = round(compute_amounts_paid(store.purchases, trips).sum())
        return [
            f"#{number}" if number else "",
            store.customers[customer],
            f"{len(trips):,}",
            format_percent(count_repeats(store, customer).share),
            store.money.format_amount(total_paid),
        ]

    def create_open_command(customer: int) -> Open:
        return Open(store.get_customer_id(customer), guest=customer == GUEST)

    return SearchDialog(
        f"Choose a customer of {store.title}",
        placeholder="ID, #N; trips: >10; repeats: >50%",
        columns=[
            SearchColumn("number", 8, priority=1),
            SearchColumn("ID", _measure_customer_ids(store), is_flexible=True),
            SearchColumn("trips", 6, is_right_aligned=True, priority=3),
            SearchColumn("repeats", 8, is_right_aligned=True, priority=2),
            SearchColumn("paid in all", 18, is_right_aligned=True),
        ],
        find_matches=find_customers,
        format_cells=format_cells,
        on_select=lambda customer: on_select(create_open_command(customer)),
        on_highlight=lambda customer: on_highlight(create_open_command(customer)),
        initial_cursor=1,
    )


def create_action_search(
    screen_name: ScreenName, key_lookup: KeyLookup, run_action: Callable[[str], object]
) -> SearchDialog:
    """Return a fuzzy search over the actions of the screen `screen_name`, which passes a handler to `run_action`."""
    actions = get_screen_actions(screen_name)

    def find_actions(query: str) -> Ints:
        if not query:
            return np.arange(len(actions))
        matcher = Matcher(query)
        scores = np.array([matcher.match(action.title) for action in actions])
        return np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]

    return SearchDialog(
        "Find an action",
        placeholder="part of its name",
        columns=[SearchColumn("key", len("backspace")), SearchColumn("action", 20, is_flexible=True)],
        find_matches=find_actions,
        format_cells=lambda index: [key_lookup(actions[index].id), actions[index].title],
        on_select=lambda index: run_action(actions[index].handler),
    )
