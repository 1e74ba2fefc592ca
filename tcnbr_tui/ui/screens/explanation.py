"""The `why` screen: why a product is or is not listed."""

from collections.abc import Iterator
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container

from tcnbr_tui.analysis.counterfactuals import Explanation, iter_explanations
from tcnbr_tui.config.choices import Mode
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.session.command_factories import create_pin_toggle
from tcnbr_tui.ui.screens.analysis import AnalysisScreen, ScreenUpdate
from tcnbr_tui.ui.views.explanation import render_explanation
from tcnbr_tui.ui.views.products import (
    ProductNames,
    get_list_marker,
    get_outcome_marker,
    get_visible_receipt,
    render_cost,
)
from tcnbr_tui.ui.widgets.panes import RowPane, TextPane
from tcnbr_tui.ui.widgets.text import MUTED, PLAIN, PRIMARY, Line


class ExplanationScreen(AnalysisScreen):
    """Displays the listed and the purchased products, and an explanation for the one under the cursor."""

    AUTO_FOCUS = "#explained-products"

    _products: tuple[int, ...] = ()
    _is_receipt_revealed = False

    def compose_body(self) -> ComposeResult:
        self._product_pane = RowPane("List, then receipt", id="explained-products", classes="pane")
        self._explanation_pane = TextPane(id="explanation", classes="pane")
        yield Container(self._product_pane, self._explanation_pane, classes="columns")

    def display_view(self, view: SessionView) -> None:
        state = view.state
        products = [*state.listing.products, *get_visible_receipt(state)]
        is_receipt_hidden_now = self._is_receipt_revealed and not state.settings.reveal
        self._is_receipt_revealed = state.settings.reveal
        if is_receipt_hidden_now and self.selected_product not in products:
            self.selected_product = None
        if self.selected_product is not None:
            products.append(self.selected_product)
        self._products = tuple(dict.fromkeys(products))
        cursor = 0 if self.selected_product is None else self._products.index(self.selected_product)
        names = ProductNames(view.store, state, self._products)
        render_row = partial(_render_product_row, view, names, self._products)
        self._product_pane.set_rows(len(self._products), render_row, cursor=cursor)
        self._explain_cursor_row(view)

    def is_action_available(self, action_id: str) -> bool:
        if action_id == "pin" and self.view is not None:
            return self.selected_product is not None and self.view.state.settings.mode != Mode.NONE
        return super().is_action_available(action_id)

    def analyse_view(self, view: SessionView) -> Iterator[ScreenUpdate | None]:
        product = self.selected_product
        if product is None:
            return
        previous_explanation = None
        for explanation in iter_explanations(view.engine, view.state, product):
            if explanation == previous_explanation:
                yield None
            else:
                yield partial(self._display_explanation, view, explanation)
            previous_explanation = explanation

    def _explain_cursor_row(self, view: SessionView) -> None:
        if self._products:
            self.selected_product = self._products[self._product_pane.cursor]
        else:
            self.selected_product = None
            hint = f"Press {self.get_key_label('find')} to ask about a product."
            self._explanation_pane.set_border_labels("")
            self._explanation_pane.set_paragraphs([[(hint, MUTED)]])
        self.refresh_footer()
        super().display_view(view)

    def _display_explanation(self, view: SessionView, explanation: Explanation) -> None:
        self._explanation_pane.set_border_labels(
            "Why it is listed" if explanation.is_listed else "Why it is not listed"
        )
        self._explanation_pane.set_paragraphs(render_explanation(view, explanation, self.get_key_label("pin")))

    def on_row_pane_cursor_moved(self) -> None:
        if self.view is not None:
            self._explain_cursor_row(self.view)

    def action_toggle_pin(self) -> None:
        if self.selected_product is not None:
            self.submit_command(partial(create_pin_toggle, self.store, self.selected_product))

    async def action_find_product(self) -> None:
        def explain_product(product: int) -> None:
            self.selected_product = product
            self.display_view(self.current_view)

        await self.show_product_search("Ask about a product", explain_product)


def _render_product_row(
    view: SessionView, names: ProductNames, products: tuple[int, ...], row_index: int, width: int
) -> Line:
    state = view.state
    product = products[row_index]
    is_listed = row_index < len(state.listing.items)
    if is_listed:
        rank_text = str(row_index + 1)
    elif product in get_visible_receipt(state):
        rank_text, _ = get_outcome_marker(state, product)
    else:
        rank_text = "?"
    prefix = [get_list_marker(state, product), (f"{rank_text:>2}", PRIMARY if is_listed else MUTED)]
    cost = render_cost(view.store, state, product)
    return names.render_row(product, prefix, cost, width, PLAIN if is_listed else MUTED)
