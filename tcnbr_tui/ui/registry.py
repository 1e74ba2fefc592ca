"""The definition of every screen, from which the key bindings, tabs, footer, command palette and help are built.

To add a screen, add its name to `scripting.screens.ScreenName` and its definition here. This module imports neither
Textual nor the screen classes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from tcnbr_tui.scripting.screens import ScreenName


@dataclass(frozen=True)
class Action:
    """An operation that can be bound to keys.

    Attributes:
        id: The action's key in the settings file. It must not change between releases.
        keys: The default keys, as comma-separated Textual key names.
        handler: A Textual action string. `move_step(1)` calls the screen's `action_move_step(1)`, and
            `app.undo` calls the app's `action_undo()`.
        title: The description in the help and the command palette.
    """

    id: str
    keys: str
    handler: str
    title: str


@dataclass(frozen=True)
class ScreenDefinition:
    """The metadata of a screen.

    Attributes:
        name: The name on the screen's tab and in a script's `show`. It is also the ID of the action that opens it.
        keys: The default keys that open the screen, as comma-separated Textual key names.
        title: The title in the help and in menus.
        class_path: The screen's class as `module:Class`, which is imported after the first list is drawn.
        description: The screen's help text.
        footer_labels: Footer labels by action ID, in descending priority. A narrow terminal omits the last ones.
        actions: The actions that are specific to this screen.
    """

    name: ScreenName
    keys: str
    title: str
    class_path: str
    description: str
    footer_labels: Mapping[str, str]
    actions: tuple[Action, ...] = ()


def _use_ids_as_labels(*action_ids: str) -> dict[str, str]:
    return {action_id: action_id for action_id in action_ids}


_PIN_ACTION = Action("pin", "i", "toggle_pin", "Pin or unpin the chosen product")
_ANALYSIS_FOOTER_LABELS = _use_ids_as_labels("step", "undo", "back", "play", "mode", "settings")
_RECEIPT_FOOTER_LABELS = _use_ids_as_labels("step", "reveal") | _ANALYSIS_FOOTER_LABELS

_DEFINITIONS = (
    ScreenDefinition(
        name=ScreenName.CART,
        keys="1",
        title="The cart",
        class_path="tcnbr_tui.ui.screens.cart:CartScreen",
        description=(
            "A real customer's trip, replayed as a live cart. After each event the list is updated to fit the budget."
        ),
        actions=(
            Action("accept", "enter", "accept_product", "Accept the chosen product into the cart"),
            Action("dismiss", "x", "dismiss_product", "Dismiss the chosen product"),
            _PIN_ACTION,
        ),
        footer_labels=_use_ids_as_labels("step", "play", "accept", "add", "mode", "budget", "lessons", "undo")
        | {"cases": "find a case"}
        | _use_ids_as_labels("reveal", "settings", "customer", "export"),
    ),
    ScreenDefinition(
        name=ScreenName.COMPARE,
        keys="2",
        title="Side by side: re-optimise, swap and top-k",
        class_path="tcnbr_tui.ui.screens.strategy_comparison:StrategyComparisonScreen",
        description=(
            "The trip's events go to three lists at once; the third is the top-k, or the cart's baseline mode. All "
            "are valued at the optimum's scores. On top are each mode's mean points against its churn, the number of "
            "products that joined its list. ≠ marks a product that the optimum does not list. The chart shows how far "
            "the swap is behind after each event."
        ),
        footer_labels=_ANALYSIS_FOOTER_LABELS,
    ),
    ScreenDefinition(
        name=ScreenName.WHY,
        keys="3,w",
        title="Why, and why not",
        class_path="tcnbr_tui.ui.screens.explanation:ExplanationScreen",
        description=(
            "The listed products by position, then the receipt's added or revealed ones, then any that you asked "
            "about (?). Each answer is an exact re-solve of the current cart with the product forced in or left out. "
            "Pin a product to keep it on the list and watch the rest re-solve."
        ),
        actions=(_PIN_ACTION, Action("find", "f,slash", "find_product", "Ask about any product")),
        footer_labels=_use_ids_as_labels("pin", "find") | _RECEIPT_FOOTER_LABELS,
    ),
    ScreenDefinition(
        name=ScreenName.CURVE,
        keys="4",
        title="Budget curve",
        class_path="tcnbr_tui.ui.screens.budget_curve:BudgetCurveScreen",
        description=(
            "The current cart, solved exactly at 61 budgets. The best value can only rise with the budget; hits on "
            "the receipt can also fall, since the solver does not know it. The mark ▲ is the current budget."
        ),
        actions=(
            Action("curve_left", "left", "move_along_curve(-1)", "Move the budget down the curve"),
            Action("curve_right", "right", "move_along_curve(1)", "Move the budget up the curve"),
        ),
        footer_labels={"curve_left": "less", "curve_right": "more"} | _ANALYSIS_FOOTER_LABELS,
    ),
    ScreenDefinition(
        name=ScreenName.RACE,
        keys="5",
        title="Solver race",
        class_path="tcnbr_tui.ui.screens.solver_comparison:SolverComparisonScreen",
        description=(
            "Every solver on the current cart. The best-scored product is worth 100 points, and the gap "
            "is to the best list found. The model is exactly what CP-SAT was given, after reductions that keep the "
            "optimum."
        ),
        footer_labels=_ANALYSIS_FOOTER_LABELS,
    ),
    ScreenDefinition(
        name=ScreenName.RESULTS,
        keys="6",
        title="Results",
        class_path="tcnbr_tui.ui.screens.results:ResultsScreen",
        description=(
            "Three scales, all under the current settings: this trip's opening list against its receipt; this "
            "customer's trips, or the latest of very many, replayed; and the last trips of a sample of customers, "
            "drawn as the paper's Figure 1."
        ),
        footer_labels=_RECEIPT_FOOTER_LABELS,
    ),
    ScreenDefinition(
        name=ScreenName.HISTORY,
        keys="7,h",
        title="The customer's history",
        class_path="tcnbr_tui.ui.screens.history:HistoryScreen",
        description=(
            "Each product against each earlier trip, with what the till took on that trip. The products that are "
            "listed now, or are added or revealed on this receipt, come first."
        ),
        actions=(
            Action("history_left", "left", "scroll_trips(-1)", "Show earlier trips"),
            Action("history_right", "right", "scroll_trips(1)", "Show later trips"),
        ),
        footer_labels=_RECEIPT_FOOTER_LABELS,
    ),
    ScreenDefinition(
        name=ScreenName.SCORERS,
        keys="8",
        title="The scorers side by side",
        class_path="tcnbr_tui.ui.screens.scorer_comparison:ScorerComparisonScreen",
        description=(
            "The current cart, solved again with each scorer. A number is the product's position on that scorer's "
            "list, and the products that most scorers agree on come first."
        ),
        actions=(
            Action("scorers_left", "left", "scroll_scorers(-1)", "Show the scorers to the left"),
            Action("scorers_right", "right", "scroll_scorers(1)", "Show the scorers to the right"),
        ),
        footer_labels=_ANALYSIS_FOOTER_LABELS,
    ),
    ScreenDefinition(
        name=ScreenName.HAND,
        keys="9",
        title="Beat the solver by hand",
        class_path="tcnbr_tui.ui.screens.manual_selection:ManualSelectionScreen",
        description=(
            "Choose the list yourself, for the most points within the remaining budget and the k slots. Then "
            "compare it with greedy's, the best list, and what the receipt still holds. An optimal list is always "
            "among those shown."
        ),
        actions=(
            Action("choose", "enter", "toggle_product", "Put the product on your own list, or take it off"),
            Action("contest", "f", "toggle_comparison", "Compare your list with the others, or hide them"),
        ),
        footer_labels={"choose": "take or drop", "contest": "compare"}
        | _use_ids_as_labels("reveal", "undo", "back", "budget", "settings"),
    ),
    ScreenDefinition(
        name=ScreenName.WATCH,
        keys="W",
        title="Watch it solve",
        class_path="tcnbr_tui.ui.screens.solver_trace:SolverTraceScreen",
        description=(
            "The model, and then each solver at work. A cart with more than seven candidates is cut down to its best "
            "six, three slots and a tight budget. + marks a list that is new at this step."
        ),
        actions=(
            Action("watch_on", "right", "move_step(1)", "The solver's next step"),
            Action("watch_back", "left", "move_step(-1)", "The solver's previous step"),
            Action("next_solver", "down", "move_section(1)", "Watch the next solver"),
            Action("previous_solver", "up", "move_section(-1)", "Watch the previous solver"),
        ),
        footer_labels={"watch_on": "on", "watch_back": "back", "next_solver": "next solver"}
        | _use_ids_as_labels("export", "budget"),
    ),
    ScreenDefinition(
        name=ScreenName.AVERAGE,
        keys="A",
        title="On average: the last change, and all modes",
        class_path="tcnbr_tui.ui.screens.setting_comparison:SettingComparisonScreen",
        description=(
            "One trip proves little. This tries your last change of a setting on a sample of customers, the same ones "
            "before and after. A difference is unclear when its interval includes zero. Below, the same "
            "simulated shoppers meet all five modes. Each is given as its difference from the mode none, with * if "
            "that is clear. Their behaviour is an assumption, whose rates are in the settings."
        ),
        footer_labels=_use_ids_as_labels("settings", "budget", "mode", "back"),
    ),
)
SCREENS: dict[ScreenName, ScreenDefinition] = {definition.name: definition for definition in _DEFINITIONS}
