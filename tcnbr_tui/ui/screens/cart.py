"""The `cart` screen, which is the home screen: the cart, the recommendations, the gauges and the event log."""

from collections.abc import Callable
from functools import lru_cache, partial

from textual.app import ComposeResult
from textual.containers import Container

from tcnbr_tui.analysis.list_slots import get_slot_order
from tcnbr_tui.session import command_factories
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.commands import Command
from tcnbr_tui.simulation.state import Action, State
from tcnbr_tui.ui.screens.base import BaseScreen
from tcnbr_tui.ui.views.cart import render_cart_footer, render_cart_row
from tcnbr_tui.ui.views.chrome import render_usage_hint
from tcnbr_tui.ui.views.event_log import format_event_log_subtitle, render_earlier_event, render_latest_event
from tcnbr_tui.ui.views.gauges import format_overall_hit_rate, render_budget_usage, render_hit_rate
from tcnbr_tui.ui.views.list_footer import render_list_footer
from tcnbr_tui.ui.views.products import ProductNames
from tcnbr_tui.ui.views.recommendations import (
    RECOMMENDATIONS_TITLE,
    RecommendationTable,
    format_list_subtitle,
)
from tcnbr_tui.ui.widgets.borders import BORDER_LABEL_MARGIN
from tcnbr_tui.ui.widgets.panes import SCROLLBAR_WIDTH, LinePane, RowPane
from tcnbr_tui.ui.widgets.text import Line

_CART_HELP = (
    "What the shopper has taken, each marked as a hit or a miss, and what the receipt still holds. The scorer never "
    "sees the receipt. A deleted product is not recommended again in this trip."
)
_LIST_HELP = (
    "The recommended products, numbered by score. Except in a baseline mode, together they fit the remaining budget. "
    "P(next) is the next-item probability: that the next product added is this one. P(buy) is the probability that it "
    "is bought on this trip. The dots show which of the latest earlier trips had the product. In swap mode each "
    "product keeps its row. Below are the last swap, and the products that the best list without a budget has, each "
    "under the reason for its absence."
)
_EVENT_LOG_HELP = "The last event with its cause and effect, and then the earlier ones, newest first."

_MIN_LIST_FOOTER_HEIGHT = 3
_MIN_SPARE_HEIGHT_FOR_HEADINGS = 6
_MIN_LATEST_EVENT_HEIGHT = 3
_MAX_LATEST_EVENT_HEIGHT = 5


class _BlankContainer(Container):
    """A container that its children cover entirely, so that Textual can skip rendering its background."""

    BLANK = True


class CartScreen(BaseScreen):
    """Displays the live cart and its recommendations."""

    AUTO_FOCUS = "#list"

    def compose_body(self) -> ComposeResult:
        self._usage_hint = LinePane(id="usage-hint")
        self._cart_pane = RowPane("Cart", id="cart", classes="pane", help_text=_CART_HELP)
        self._list_pane = RowPane(RECOMMENDATIONS_TITLE, id="list", classes="pane", help_text=_LIST_HELP)
        self._budget_pane = LinePane("Budget usage", id="budget", classes="pane")
        self._hit_rate_pane = LinePane("Hit rate", id="hit-rate", classes="pane")
        self._event_log_pane = RowPane("What happened", id="event-log", classes="pane", help_text=_EVENT_LOG_HELP)
        gauges = _BlankContainer(self._budget_pane, self._hit_rate_pane, id="gauges")
        yield self._usage_hint
        yield _BlankContainer(self._cart_pane, self._list_pane, gauges, id="cart-panes")
        yield self._event_log_pane

    def display_view(self, view: SessionView) -> None:
        state = view.state
        swap = state.event.swap
        displayed_products = (
            *state.listing.products,
            *(omitted.item.product for omitted in view.budget_effect.omitted_items),
            *(() if swap is None or swap.replaced_product is None else (swap.replaced_product,)),
            *(line.product for line in state.cart),
            *state.trip.receipt_products,
        )
        self._names = ProductNames(view.store, state, displayed_products)
        self._slots = get_slot_order(view.trip_states)
        self._usage_hint.set_lines(
            1, lambda _, width: render_usage_hint(view.store.money, state, self.get_key_label, width)
        )
        if state.event.action == Action.OPEN:
            self._list_pane.cursor = 0
        self._update_gauges(view)
        self._update_cart_pane(view)
        self._update_list_pane(view)
        self._update_event_log(view)

    def get_selected_product(self) -> int | None:
        if self.view is None:
            return None
        state = self.view.state
        if self._cart_pane.is_cursor_visible:
            return state.cart[self._cart_pane.cursor].product
        return self._slots[self._list_pane.cursor] if self._slots else None

    def select_product(self, product: int) -> None:
        if product in self._slots:
            self._list_pane.action_move_cursor(self._slots.index(product) - self._list_pane.cursor)

    def is_action_available(self, action_id: str) -> bool:
        if action_id in ("accept", "dismiss", "pin"):
            return self.view is not None and bool(self._slots)
        return super().is_action_available(action_id)

    def get_footer_labels(self) -> dict[str, str]:
        labels = super().get_footer_labels()
        # Accepting is the main way to shop only where there is nothing to replay.
        if "step" in labels:
            labels.pop("accept", None)
        return labels

    def _update_gauges(self, view: SessionView) -> None:
        state, is_stacked = view.state, self.is_stacked
        budget_pane, hit_rate_pane = self._budget_pane, self._hit_rate_pane
        budget_title = budget_pane.pane_title if state.settings.is_replay else "Simulated spend"
        budget_pane.set_border_labels(budget_title, f"{state.price_list.rule} prices")
        hit_rate_pane.set_border_labels(hit_rate_pane.pane_title, format_overall_hit_rate(state))
        budget_pane.set_block(partial(render_budget_usage, view.store.money, state, is_stacked))
        hit_rate_pane.set_block(
            lambda width: render_hit_rate(
                view, self.get_key_label, width, None if is_stacked else hit_rate_pane.size.height
            )
        )

    def _update_cart_pane(self, view: SessionView) -> None:
        state, pane, names = view.state, self._cart_pane, self._names
        row_count = len(state.cart)
        get_footer_lines = lru_cache(maxsize=1)(partial(render_cart_footer, view, names))

        def render_line(line_index: int, width: int) -> Line:
            if line_index < row_count:
                return render_cart_row(view, names, line_index, width)
            # The footer was counted at the pane's width, which may have changed since.
            footer_lines = get_footer_lines(width)
            footer_index = line_index - row_count
            return footer_lines[footer_index] if footer_index < len(footer_lines) else []

        should_scroll_to_newest = state.event.action == Action.ADD and not pane.has_focus
        pane.set_border_labels(pane.pane_title, "names are aliases" if names.has_aliases else "")
        pane.set_rows(
            row_count,
            render_line,
            cursor=row_count - 1 if should_scroll_to_newest else None,
            footer_line_count=len(get_footer_lines(pane.size.width)),
        )

    def _update_list_pane(self, view: SessionView) -> None:
        pane = self._list_pane
        items, slots = view.state.listing.items, self._slots
        products = view.state.listing.products
        width, height = pane.size
        if len(items) + _MIN_LIST_FOOTER_HEIGHT > height:
            width -= SCROLLBAR_WIDTH
        table = RecommendationTable(view, self._names, width)
        has_heading_line = table.can_fit_headings and height >= view.state.k + _MIN_SPARE_HEIGHT_FOR_HEADINGS
        header_line_count = 1 if has_heading_line else 0
        selected_product = slots[min(pane.cursor, len(slots) - 1)] if slots else None
        footer_height = height - header_line_count - len(items)
        footer_lines = render_list_footer(view, table, selected_product, self.get_key_label, width, footer_height)

        def render_line(line_index: int, _width: int) -> Line:
            row_index = line_index - header_line_count
            if row_index < 0:
                return table.render_headings()
            if row_index < len(items):
                list_index = products.index(slots[row_index])
                return table.render_row(items[list_index], rank=list_index + 1)
            return footer_lines[row_index - len(items)]

        outer_width = pane.outer_size.width
        border_headings = ""
        if items and not has_heading_line:
            border_headings = table.format_border_headings(pane.gutter.left, outer_width)
        subtitle = format_list_subtitle(view, outer_width - BORDER_LABEL_MARGIN)
        pane.set_border_labels(pane.pane_title, subtitle, border_headings)
        pane.set_rows(len(items), render_line, header_line_count=header_line_count, footer_line_count=len(footer_lines))

    def _update_event_log(self, view: SessionView) -> None:
        pane = self._event_log_pane
        earlier_states = view.recent_states[1:] if self.is_tall else ()
        latest_lines = render_latest_event(
            view.store, view.state, pane.size.width - SCROLLBAR_WIDTH, min(pane.size.height, _MAX_LATEST_EVENT_HEIGHT)
        )
        min_separator_height = 1 if earlier_states else 0
        latest_lines += [[]] * max(min_separator_height, _MIN_LATEST_EVENT_HEIGHT - len(latest_lines))

        def render_line(line_index: int, width: int) -> Line:
            if line_index < len(latest_lines):
                return latest_lines[line_index]
            return render_earlier_event(view.store, earlier_states[line_index - len(latest_lines)], width)

        pane.set_border_labels(pane.pane_title, format_event_log_subtitle(view.state))
        pane.can_focus = bool(earlier_states)
        pane.set_rows(len(earlier_states), render_line, cursor=0, header_line_count=len(latest_lines))

    def on_line_pane_resized(self, message: LinePane.Resized) -> None:
        if self.view is None:
            return
        if message.pane is self._cart_pane:
            self._update_cart_pane(self.view)
        elif message.pane is self._list_pane:
            self._update_list_pane(self.view)
        elif message.pane is self._event_log_pane:
            self._update_event_log(self.view)
        elif message.pane is self._hit_rate_pane:
            self._update_gauges(self.view)

    def on_row_pane_cursor_moved(self, message: RowPane.CursorMoved) -> None:
        if self.view is not None and message.pane is self._list_pane:
            self._update_list_pane(self.view)

    def on_row_pane_row_activated(self, message: RowPane.RowActivated) -> None:
        if message.pane is self._list_pane:
            self.action_accept_product()
        elif message.pane is self._cart_pane:
            self.action_delete_product()

    def _submit_row_command(self, create_command: Callable[[int, State], Command]) -> None:
        """Submit a command for the list's cursor row. If the cursor is hidden, only focus the list to reveal it."""
        if self._list_pane.has_focus:
            self.submit_command(partial(self._create_row_command, create_command, self._list_pane.cursor))
        else:
            self.set_focus(self._list_pane)

    def _create_row_command(
        self, create_command: Callable[[int, State], Command], row_index: int, state: State
    ) -> Command:
        """Convert `row_index` to an index into the list of `state`, which may not be drawn yet. Command thread only."""
        slots = get_slot_order(self.session_manager.active_session.cart.get_trip_states())
        list_index = state.listing.products.index(slots[min(row_index, len(slots) - 1)]) if slots else row_index
        return create_command(list_index, state)

    def action_accept_product(self) -> None:
        self._submit_row_command(command_factories.create_accept_command)

    def action_dismiss_product(self) -> None:
        self._submit_row_command(command_factories.create_dismiss_command)

    def action_toggle_pin(self) -> None:
        self._submit_row_command(partial(command_factories.create_row_pin_toggle, self.store))

    def action_delete_product(self) -> None:
        row_index = self._cart_pane.cursor if self._cart_pane.has_focus else None
        self.submit_command(partial(command_factories.create_delete_command, self.store, row_index))
