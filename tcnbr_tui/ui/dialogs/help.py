"""The help dialog: the current screen and pane, the key bindings, and a glossary."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widget import Widget

from tcnbr_tui.ui.dialogs.base import Dialog, KeyHint
from tcnbr_tui.ui.keys.actions import KeyLookup, get_action_groups
from tcnbr_tui.ui.keys.preferences import get_settings_path
from tcnbr_tui.ui.registry import ScreenDefinition
from tcnbr_tui.ui.views.products import MARKER_LEGEND
from tcnbr_tui.ui.widgets.panes import LinePane, TextPane
from tcnbr_tui.ui.widgets.text import HEADING, KEY, MUTED, PLAIN, STRONG, Line, Span, wrap_line

_KEY_WIDTH = 9
_GLOSSARY_HEADING: Line = [("Glossary", HEADING)]

GLOSSARY = {
    "Trip": "One customer's purchases on one day. Its receipt is what was really bought.",
    "List": "At most k recommended products that together fit the remaining budget.",
    "Guest": "A shopper with no history, on the day after the data's end.",
    "Remaining budget": "The budget less the cart; with scope list, the whole budget.",
    "Unused budget": "The remaining budget less the list.",
    "Budget usage": "The cart and the list together, as a share of the budget.",
    "True cost": "One of each product on the receipt, at mean prices. The till may have taken more or less.",
    "Alias": "A made-up name for a product that has only a barcode. Products of one category share its word.",
    "Score": "A product's relevance, from earlier days only.",
    "Next-item probability": "P(next): that a product is the very next add, not that it is bought at all.",
    "Purchase probability": "P(buy): that a product is bought on this trip. The scorer blend gives it.",
    "Score floor": "The score below which a product is not listed, even if it fits. A pin overrides it.",
    "Points": "What the solver maximises. The best-scored product is worth 100, and the others less.",
    "Binds": "A budget binds when the best list without it would not fit. What that costs the list is priced out.",
    "Rank": "A product's position when all products are put in order of score.",
    "Forecast": "The hit rate that the scorer expected: each list's next-item probabilities, added up.",
    "Repeat": "A product that this customer had bought on an earlier day.",
    "Prices": "mean is each product's average over all time, as in the paper. current is its latest.",
    "Re-optimise": "Solve the whole problem again after each event. Optimal means that the solver proved it.",
    "Swap": "Without solving, bring in at most one product: of the same price, cheaper, or to fill a free slot.",
    "Churn": "The number of products that join the list at an event.",
    "Baselines": "The modes none (no list), top-k and affordable, for comparison.",
    "Top-k": "The k best scores, whatever they cost.",
    "Affordable": "The k best scores among the products that each fit the remaining budget alone.",
    "Reactive shopper": (
        "A simulated shopper who forgets, is reminded by the list, substitutes, buys on impulse, and deletes at "
        "checkout when over budget. The rates are assumptions, under shopper in the settings."
    ),
    "Test script": "An exported session with assertions on what was shown. pytest runs any test_*.tcnbr.",
    "Hit rate": "Of the products added, the share that stood on the list just before.",
    "Recall": "Of the receipt, the share that was on the opening list.",
    "Precision": "Of the opening list, the share that was bought.",
    "NDCG": "Like recall, with more credit for a hit near the top.",
    "Margin": "The price less what the product costs the shop.",
    "Dominance": "A product cannot be needed if k others each score higher and cost no more.",
}
_NAVIGATION_KEYS = {
    "↑ ↓": "Move in a pane",
    "tab": "Next pane",
    "ctrl+p": "Every action, by name",
    "mouse": "Click a key hint, a trip, a mode or a screen; double-click accepts or deletes",
}


class HelpDialog(Dialog):
    """Displays the help for a screen.

    Args:
        definition: The screen from which the help was opened.
        focused_widget: That screen's focused widget, whose help text is included if it has any.
        key_lookup: Returns the labels of all keys of an action.
    """

    BINDINGS = [Binding("q,question_mark,f1", "close"), Binding("g", "scroll_to_glossary")]

    def __init__(self, definition: ScreenDefinition, focused_widget: Widget | None, key_lookup: KeyLookup) -> None:
        super().__init__("Help", (KeyHint("up,down", "scroll"), KeyHint("g", "glossary"), KeyHint("escape", "close")))
        self._definition = definition
        self._focused_widget = focused_widget
        self._key_lookup = key_lookup
        self._text_pane = TextPane(id="help-text")

    def compose_body(self) -> ComposeResult:
        """Yield the scrollable help text."""
        yield self._text_pane

    def on_mount(self) -> None:
        self._text_pane.set_paragraph_renderer(self._render_help)

    def action_scroll_to_glossary(self) -> None:
        lines = self._text_pane.wrapped_lines
        # A tiny terminal wraps the heading.
        self._text_pane.scroll_to_line(lines.index(_GLOSSARY_HEADING) if _GLOSSARY_HEADING in lines else len(lines))

    def _render_help(self, width: int) -> list[Line]:
        return [
            *self._render_description(),
            *self._render_key_bindings(width),
            *self._render_legend(width),
            _GLOSSARY_HEADING,
            *([(f"{term}  ", STRONG), (meaning, PLAIN)] for term, meaning in GLOSSARY.items()),
        ]

    def _render_description(self) -> list[Line]:
        lines: list[Line] = [[(self._definition.description, PLAIN)]]
        pane = self._focused_widget
        if isinstance(pane, LinePane) and pane.help_text:
            lines.extend(_render_heading(pane.pane_title))
            lines.append([(pane.help_text, PLAIN)])
        return lines

    def _render_key_bindings(self, width: int) -> list[Line]:
        lines: list[Line] = []
        for heading, actions in get_action_groups(self._definition.name).items():
            lines.extend(_render_heading(heading))
            for action in actions:
                keys = self._key_lookup(action.id)
                lines.extend(_render_entry((keys, KEY), [(action.title, PLAIN), (f"  {action.id}", MUTED)], width))
        return lines

    def _render_legend(self, width: int) -> list[Line]:
        lines = _render_heading("Marks")
        for marker, meaning in MARKER_LEGEND.items():
            lines.extend(_render_entry(marker, [(meaning, PLAIN)], width))
        lines.extend(_render_heading("Moving"))
        for key, meaning in _NAVIGATION_KEYS.items():
            lines.extend(_render_entry((key, KEY), [(meaning, PLAIN)], width))
        lines.append([])
        if not self.app.is_web:
            hint = f'To change a key, put a line such as step = "z" under [keys] in {get_settings_path()}'
            lines.append([(hint, MUTED)])
            lines.append([])
        return lines


def _render_entry(key: Span, description: Line, width: int) -> list[Line]:
    """Return `key` in a first column, and `description` wrapped in the remainder of `width`."""
    text, style = key
    first_line, *other_lines = wrap_line(description, width - _KEY_WIDTH)
    indent = (" " * _KEY_WIDTH, PLAIN)
    return [[(f"{text} ".ljust(_KEY_WIDTH), style), *first_line], *([indent, *line] for line in other_lines)]


def _render_heading(text: str) -> list[Line]:
    """Return a blank line followed by the heading `text`."""
    return [[], [(text, HEADING)]]
