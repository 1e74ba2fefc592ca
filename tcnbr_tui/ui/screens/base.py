"""The base class of all screens: the chrome around their panes, and the actions that every screen has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.geometry import Size
from textual.message import Message
from typing_extensions import override

from tcnbr_tui.dataset.store import Store
from tcnbr_tui.scripting.screens import HOME_SCREEN, ScreenName
from tcnbr_tui.session import command_factories
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.session.manager import CommandRequest, SessionManager
from tcnbr_tui.session.prefetcher import predict_next_trip
from tcnbr_tui.simulation.commands import Add, Open, Redo, Set
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.text import escape_control_characters
from tcnbr_tui.ui.dialogs.base import Dialog
from tcnbr_tui.ui.keys.actions import get_screen_actions
from tcnbr_tui.ui.keys.preferences import Preferences
from tcnbr_tui.ui.registry import SCREENS
from tcnbr_tui.ui.views.chrome import render_border_hints, render_footer, render_header, render_timeline
from tcnbr_tui.ui.widgets.borders import BORDER_LABEL_MARGIN
from tcnbr_tui.ui.widgets.panes import ClickableBar, LinePane, WrappedText
from tcnbr_tui.ui.widgets.screens import SinglePaintScreen
from tcnbr_tui.ui.widgets.text import MUTED, PLAIN, STRONG, fit_text

if TYPE_CHECKING:
    from tcnbr_tui.lessons.pages import LessonPage

# The style sheet's size classes, each with its minimum terminal width or height, in ascending order.
_WIDTH_BREAKPOINTS = {"-tiny": 0, "-narrow": 72, "-normal": 110, "-wide": 160}
_HEIGHT_BREAKPOINTS = {"-short": 0, "-tall": 36}
# In a narrower terminal a number could be wrapped, so a notice covers the screen.
_MIN_WIDTH = 20


class ChromeState(NamedTuple):
    """The app-level state that is displayed around a screen's panes.

    Attributes:
        status: The progress of slow work, or the playback speed. It replaces the screen tabs.
        message: A transient notification.
        lesson_page: The current page, if a lesson is running.
    """

    status: str = ""
    message: str = ""
    lesson_page: "LessonPage | None" = None


class ScreenArguments(NamedTuple):
    """The arguments with which a screen is opened.

    Attributes:
        store: The store that `product` indexes. The session's store may change before the screen is drawn.
        product: The catalogue index of the product to select.
        section: The section to display, from the screen's `SCREEN_SECTIONS`.
    """

    store: Store | None = None
    product: int | None = None
    section: str | None = None


class CommandSubmitted(Message):
    """Posted when a screen has queued a command."""


@dataclass
class SolutionRequested(Message):
    """Posted when the user asks for what may solve a lesson's task. The app calls `show` if that is allowed."""

    show: Callable[[], object]


def _select_size_classes(size: Size) -> dict[str, bool]:
    """Return whether each size class applies. Textual's own breakpoints would force a second paint."""
    classes = {"-too-narrow": size.width < _MIN_WIDTH}
    for breakpoints, length in ((_WIDTH_BREAKPOINTS, size.width), (_HEIGHT_BREAKPOINTS, size.height)):
        matching_classes = [name for name, min_length in breakpoints.items() if min_length <= length]
        classes |= {name: name == matching_classes[-1] for name in breakpoints}
    return classes


class _Body(VerticalScroll):
    """The container of a screen's panes. It scrolls only if their minimum heights exceed its own."""

    BLANK = True

    @override
    def allow_focus(self) -> bool:
        return self.max_scroll_y > 0 or f"#{self.id}" == self.screen.AUTO_FOCUS

    @override
    def watch_has_focus(self, has_focus: bool) -> None:
        """Do nothing. Textual would restyle every pane, although no style depends on this container's focus."""


class BaseScreen(SinglePaintScreen):
    """A screen that displays the session's latest view between a header and a footer.

    Subclasses implement `compose_body` and `display_view`. Dialogs and the lesson views are imported lazily, to keep
    them out of the start-up time.

    Attributes:
        NAME: The screen's key in `SCREENS`.
        view: The displayed view, or None while no cart is open.
        get_key_label: Returns the key of an action ID as it is displayed, or all its keys if `all_keys` is true.
    """

    NAME: ClassVar[ScreenName]
    BLANK = True

    def __init_subclass__(cls) -> None:
        """Set `NAME` and `BINDINGS` from the registry entry whose class path names the subclass."""
        for name, definition in SCREENS.items():
            if definition.class_path == f"{cls.__module__}:{cls.__name__}":
                cls.NAME = name
                cls.BINDINGS = [
                    Binding(action.keys, action.handler, priority=True, id=action.id)
                    for action in get_screen_actions(name)
                ]
        super().__init_subclass__()

    def __init__(
        self, session_manager: SessionManager, preferences: Preferences, chrome: ChromeState, arguments: ScreenArguments
    ) -> None:
        super().__init__()
        self.session_manager = session_manager
        self.view: SessionView | None = None
        self.selected_product = arguments.product
        self.section = arguments.section
        self.get_key_label = cache(self._format_key_label)
        self._initial_store = arguments.store
        self._preferences = preferences
        self._chrome = chrome
        self._header = ClickableBar(id="header")
        self._lesson_panel = WrappedText(id="lesson")
        self._timeline = ClickableBar(id="timeline")
        self._footer = ClickableBar(id="footer")
        self._footer_labels: dict[str, str] | None = None
        self._message_panel = WrappedText(id="message")
        self.update_classes(_select_size_classes(self.app.size) | {"-in-lesson": chrome.lesson_page is not None})

    @property
    def current_view(self) -> SessionView:
        """The displayed view, for code that runs only while a cart is open."""
        assert self.view is not None
        return self.view

    @property
    def engine(self) -> Engine:
        """The engine of the command thread, for command factories. Analyses use `view.engine`."""
        return self.session_manager.active_session.engine

    @property
    def store(self) -> Store:
        """The active session's store."""
        return self.engine.store

    @property
    def is_tall(self) -> bool:
        """Whether the terminal has the height for the taller layout."""
        return self.has_class("-tall")

    @property
    def is_stacked(self) -> bool:
        """Whether the terminal is so narrow that the panes are stacked vertically."""
        return self.has_class("-tiny")

    def is_ready_for_input(self) -> bool:
        """Tell whether keys can be handled. Until then they stay queued."""
        return self.view is not None

    def compose_body(self) -> ComposeResult:
        """Yield the widgets between the header and the lesson panel."""
        raise NotImplementedError

    def display_view(self, view: SessionView) -> None:
        """Update the body's widgets to display `view`."""
        raise NotImplementedError

    def get_selected_product(self) -> int | None:
        """Return the catalogue index of the product that the next screen should select, if any."""
        return self.selected_product

    def select_product(self, product: int) -> None:
        """Move the cursor to `product`. Only the home screen needs this: other screens get `ScreenArguments`."""

    def is_action_available(self, action_id: str) -> bool:
        """Tell whether the action would have an effect in the displayed state. Subclasses add their own actions."""
        if self.view is None:
            return False
        state = self.view.state
        match action_id:
            case "step" | "play":
                return not command_factories.is_replay_finished(state)
            case "undo":
                return self.view.can_undo
            case "redo":
                return self.view.can_redo
            case "reveal":
                return not state.trip.is_next
            case "previous_trip":
                return state.trip.number > 1
            case "next_trip":
                return not state.trip.is_next
            case "delete":
                return bool(state.cart)
            case "squeeze":
                return bool(state.listing.items)
        return True

    def get_footer_labels(self) -> dict[str, str]:
        """Return the footer's labels for the available actions, by action ID and in descending priority."""
        labels = SCREENS[self.NAME].footer_labels
        return {action_id: label for action_id, label in labels.items() if self.is_action_available(action_id)}

    def refresh_footer(self) -> None:
        """Update the footer. Call this after a change of anything else that `is_action_available` depends on."""
        labels = self.get_footer_labels()
        if labels != self._footer_labels:
            self._footer_labels = labels
            self._footer.set_bar(partial(render_footer, labels, self.get_key_label))

    def can_display(self, view: SessionView | None) -> bool:
        """Tell whether this screen is valid for `view`.

        Screens other than the home screen hold catalogue indices, which are invalid once a lesson changes the store.
        """
        return self.NAME == HOME_SCREEN or (view is not None and view.store is self._initial_store)

    def sync_with_session(self, chrome: ChromeState) -> None:
        """Display `chrome` and the session's latest view. Views that were superseded in a burst are never drawn."""
        view = self.session_manager.view
        if view is self.view or not self.can_display(view):
            self.update_chrome(chrome)
            return
        self.view = view
        # Textual paints shortly after the first widget changes, and later changes wait for the next frame.
        self.update_chrome(chrome)
        if view is None:
            self._clear_panes()
        else:
            self.display_view(view)
            self.call_after_refresh(self.session_manager.prefetch_trip, predict_next_trip(view))
        self.refresh_footer()

    def update_chrome(self, chrome: ChromeState) -> None:
        """Update the header, the timeline, the message and the lesson panel."""
        self._chrome = chrome
        view = self.view
        if view is None:
            status_line = [("tcnbr-tui", STRONG), (f"  {escape_control_characters(chrome.status)}", MUTED)]
            self._header.set_lines(1, lambda *_: status_line)
        else:
            self._header.set_bar(partial(render_header, view.store, view.state))
            self._timeline.set_bar(partial(render_timeline, view.state, chrome.status, self.NAME, self.get_key_label))
        self._update_message_panel()
        self.set_class(chrome.lesson_page is not None, "-in-lesson")
        if chrome.lesson_page is not None:
            self._update_lesson_panel(chrome.lesson_page)

    def submit_command(self, request: CommandRequest) -> None:
        """Queue a command, or a factory that creates one from the state at the time when it runs."""
        self.session_manager.submit_command(request)
        self.post_message(CommandSubmitted())

    async def push_dialog(self, dialog: Dialog) -> None:
        """Open a dialog that is tall enough to cover the lesson panel, and repeat the lesson's task in it."""
        page = self._chrome.lesson_page
        if page is not None and page.task is not None:
            from tcnbr_tui.ui.views.lesson import render_task

            dialog.reminder = render_task(page.task)
        await self.app.push_screen(dialog)

    async def show_product_search(self, title: str, on_select: Callable[[int], object]) -> None:
        """Open a search over the catalogue, and build its index before the first character is typed."""
        from tcnbr_tui.ui.dialogs.search import build_product_index, create_product_search

        view = self.current_view
        await self.push_dialog(create_product_search(title, view, on_select))
        build_index = partial(build_product_index, view.store, view.state.price_list)
        self.call_after_refresh(self.session_manager.analysis_executor.submit, build_index)

    @override
    def compose(self) -> ComposeResult:
        yield self._header
        yield _Body(*self.compose_body(), id="body")
        yield self._lesson_panel
        yield self._timeline
        yield self._footer
        yield self._message_panel

    @override
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Disable all actions while no cart is open."""
        return self.view is not None

    def on_mount(self) -> None:
        # Fill the panes before the first layout, so that they are not first painted empty.
        self.refresh_footer()
        self.sync_with_session(self._chrome)

    def on_resize(self, event: events.Resize) -> None:
        self.update_classes(_select_size_classes(event.size))
        self._update_message_panel()

    def _update_message_panel(self) -> None:
        message = "The terminal is too narrow." if self.has_class("-too-narrow") else self._chrome.message
        self._message_panel.display = bool(message)
        self._message_panel.set_lines([(message, PLAIN)])

    def _clear_panes(self) -> None:
        for pane in self.query(LinePane):
            if pane not in (self._header, self._footer):
                pane.clear_lines()

    def _update_lesson_panel(self, page: "LessonPage") -> None:
        from tcnbr_tui.ui.views.lesson import get_lesson_key_labels, render_lesson_page

        position = f" · {page.number} of {len(page.lesson.pages)}"
        title_width = max(self.app.size.width - BORDER_LABEL_MARGIN - len(position), 1)
        title = fit_text(page.lesson.title, title_width).rstrip() + position
        labels_by_action = get_lesson_key_labels(
            page,
            is_cart_modified=self.view is not None and self.view.state is not page.state,
            is_home_screen=self.NAME == HOME_SCREEN,
        )
        hints = {action_id: f"{self.get_key_label(action_id)} {label}" for action_id, label in labels_by_action.items()}
        self._lesson_panel.set_border_labels(title, render_border_hints(hints))
        self._lesson_panel.set_lines(*render_lesson_page(page, self.get_key_label))

    def _format_key_label(self, action_id: str, *, all_keys: bool = False) -> str:
        keys = self._preferences.get_keys(action_id)
        if not all_keys:
            keys = keys[:1]
        return " ".join(self.app.get_key_display(Binding(key, "")) for key in keys)

    def action_step(self) -> None:
        self.submit_command(command_factories.create_step_command)

    def action_redo(self) -> None:
        self.submit_command(Redo())

    def action_change_trip(self, direction: int) -> None:
        self.submit_command(partial(command_factories.create_adjacent_trip_command, direction))

    def action_open_trip(self, trip_selector: str) -> None:
        self.submit_command(Open(trip=trip_selector))

    def action_delete_product(self) -> None:
        self.submit_command(partial(command_factories.create_delete_command, self.store, None))

    def action_toggle_mode(self) -> None:
        self.submit_command(command_factories.create_mode_toggle)

    def action_set_mode(self, mode: str) -> None:
        self.submit_command(Set("mode", mode))

    def action_adjust_budget(self, direction: int) -> None:
        self.submit_command(partial(command_factories.create_budget_step_command, self.store, direction))

    def action_tighten_budget(self) -> None:
        self.submit_command(partial(command_factories.create_binding_budget_command, self.engine))

    def action_toggle_reveal(self) -> None:
        self.submit_command(command_factories.create_reveal_toggle)

    def action_toggle_labels(self) -> None:
        self.submit_command(partial(command_factories.create_labels_toggle, self.store))

    async def action_choose_customer(self) -> None:
        from tcnbr_tui.ui.dialogs.search import build_customer_index, create_customer_search

        manager = self.session_manager
        await self.push_dialog(create_customer_search(self.store, self.submit_command, manager.prefetch_trip))
        self.call_after_refresh(manager.analysis_executor.submit, partial(build_customer_index, self.store))

    async def action_add_product(self) -> None:
        product_ids = self.store.catalogue.ids
        await self.show_product_search("Add a product", lambda product: self.submit_command(Add(product_ids[product])))

    async def action_edit_budget(self) -> None:
        from tcnbr_tui.ui.dialogs.prompt import create_budget_prompt

        def set_budget(budget_text: str) -> None:
            self.submit_command(Set("budget", budget_text))

        await self.app.push_screen(create_budget_prompt(self.current_view, set_budget))

    async def action_edit_settings(self) -> None:
        from tcnbr_tui.ui.dialogs.settings import SettingsDialog

        await self.push_dialog(SettingsDialog(self.session_manager, self.current_view.state.settings))

    async def action_choose_theme(self) -> None:
        from tcnbr_tui.ui.dialogs.menu import create_theme_menu

        await self.app.push_screen(create_theme_menu(self.app))

    async def action_show_help(self) -> None:
        from tcnbr_tui.ui.dialogs.help import HelpDialog

        get_all_key_labels = partial(self.get_key_label, all_keys=True)
        await self.app.push_screen(HelpDialog(SCREENS[self.NAME], self.focused, get_all_key_labels))
