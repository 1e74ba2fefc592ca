"""The actions that are available on every screen. Screen-specific actions are in `ui.registry`."""

from collections.abc import Callable

from tcnbr_tui.scripting.screens import ScreenName
from tcnbr_tui.ui.registry import SCREENS, Action, ScreenDefinition

KeyLookup = Callable[[str], str]
"""Maps an action ID to the label of its key."""


def _create_navigation_action(definition: ScreenDefinition) -> Action:
    name = definition.name.value
    return Action(name, definition.keys, f"app.navigate_to('{name}')", definition.title)


GLOBAL_ACTIONS: dict[str, list[Action]] = {
    "General": [
        Action("menu", "M", "app.show_action_menu", "A menu of all actions"),
        Action("export", "e", "app.show_export_menu", "Export a script, test, log, screen or model"),
        Action("theme", "t", "choose_theme", "Choose a theme"),
        Action("help", "question_mark,f1", "show_help", "Help and glossary"),
        Action("quit", "q", "app.quit", "Quit"),
    ],
    "Replay": [
        Action("step", "space", "step", "Step: the shopper's next action"),
        Action("play", "p", "app.toggle_playback", "Play or pause"),
        Action("faster", "greater_than_sign,full_stop", "app.adjust_speed(1)", "Play faster"),
        Action("slower", "less_than_sign,comma", "app.adjust_speed(-1)", "Play slower"),
        Action("undo", "u,backspace", "app.undo", "Undo, or step back"),
        Action("redo", "r", "redo", "Redo"),
        Action("previous_trip", "left_square_bracket", "change_trip(-1)", "Previous trip"),
        Action("next_trip", "right_square_bracket", "change_trip(1)", "Next trip"),
        Action("trips", "T", "app.show_trip_menu", "Choose a trip"),
        Action("customer", "c", "choose_customer", "Choose a customer, or a guest"),
        Action("cases", "g", "app.show_example_menu", "Find a good case: a kind of customer, or of trip"),
        Action("reveal", "v", "toggle_reveal", "Reveal or hide the receipt"),
        Action("labels", "o", "toggle_labels", "Show IDs, or names and aliases"),
    ],
    "Cart and budget": [
        Action("add", "a", "add_product", "Add a product from the catalogue"),
        Action("delete", "d,delete", "delete_product", "Delete the cart's chosen or newest product"),
        Action("mode", "m", "toggle_mode", "Switch between re-optimise and swap"),
        Action("modes", "V", "app.show_mode_menu", "Choose a mode or a baseline"),
        Action("budget", "b", "edit_budget", "Type a budget"),
        Action("raise_budget", "plus,equals_sign", "adjust_budget(1)", "Raise the budget"),
        Action("lower_budget", "minus", "adjust_budget(-1)", "Lower the budget"),
        Action("squeeze", "z", "tighten_budget", "Tighten the budget until it binds"),
        Action("settings", "s", "edit_settings", "Settings: scorer, solver, constraints"),
    ],
    "Screens": [
        *(_create_navigation_action(definition) for definition in SCREENS.values()),
        Action("screens", "0", "app.show_screen_menu", "Choose among all screens"),
        Action("back", "escape", "app.navigate_back", "Back to the cart; there, leave the lesson"),
    ],
    "Lessons": [
        Action("lessons", "l", "app.show_lesson_menu", "Take a lesson"),
        Action("continue", "n", "app.turn_page(1)", "Continue the lesson"),
        Action("previous_page", "N", "app.turn_page(-1)", "Go back in the lesson"),
        Action("submit", "y", "app.submit_answer", "Check your work on a task, or answer a question"),
        Action("hint", "H", "app.show_hint", "A hint for the task"),
        Action("solution", "S", "app.reveal_solution", "The task's solution"),
    ],
}
"""The actions by their heading in the help."""


def get_action_groups(screen_name: ScreenName) -> dict[str, list[Action]]:
    """Return the actions of the screen `screen_name` by heading, starting with any that are specific to it."""
    groups = {"On this screen": list(SCREENS[screen_name].actions), **GLOBAL_ACTIONS}
    return {heading: actions for heading, actions in groups.items() if actions}


def get_screen_actions(screen_name: ScreenName) -> list[Action]:
    """Return the actions that are specific to the screen `screen_name`, followed by the global actions."""
    return [action for actions in get_action_groups(screen_name).values() for action in actions]


ACTIONS_BY_ID = {action.id: action for screen_name in SCREENS for action in get_screen_actions(screen_name)}
