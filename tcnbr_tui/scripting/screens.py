"""The screens that a script's `show` can name. `ui.registry` defines their keys, titles and classes.

This module imports neither NumPy nor Textual, so that the command line can import it at start-up.
"""

from collections.abc import Mapping
from enum import StrEnum

from tcnbr_tui.selection.solvers.registry import TRACEABLE_SOLVERS


class ScreenName(StrEnum):
    """A screen of the app. The values appear in scripts, on the tabs and in the settings file."""

    CART = "cart"
    COMPARE = "compare"
    WHY = "why"
    CURVE = "curve"
    RACE = "race"
    RESULTS = "results"
    HISTORY = "history"
    SCORERS = "scorers"
    HAND = "hand"
    WATCH = "watch"
    AVERAGE = "average"


HOME_SCREEN = ScreenName.CART
"""The screen that the app opens on. At most one other screen is stacked on top of it."""

SCREEN_SECTIONS: Mapping[ScreenName, tuple[str, ...]] = {
    **dict.fromkeys(ScreenName, ()),
    ScreenName.AVERAGE: ("change", "modes"),
    ScreenName.HAND: ("compared",),
    ScreenName.WATCH: ("model", *TRACEABLE_SOLVERS),
}
"""The values that `show SCREEN` accepts as its second argument. A screen without sections accepts a product."""
