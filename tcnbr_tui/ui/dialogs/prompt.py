"""Dialogs that ask for a single value."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.message import Message
from textual.suggester import SuggestFromList
from textual.widgets import Input

from tcnbr_tui.config.choices import BudgetPolicy
from tcnbr_tui.errors import UserError
from tcnbr_tui.session.cart_session import SessionView
from tcnbr_tui.simulation.budgets import compute_budget
from tcnbr_tui.simulation.settings import BUDGET_POLICIES
from tcnbr_tui.ui.dialogs.base import ChoiceBar, Dialog, KeyHint
from tcnbr_tui.ui.widgets.panes import WrappedText
from tcnbr_tui.ui.widgets.text import ERROR, MUTED

_GROUPED_NUMBER_PATTERN = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


class Prompt(Dialog):
    """A dialog with one text input.

    Args:
        title: The dialog's title.
        hint: The text below the input.
        on_submit: Called with non-empty input. If it raises `UserError`, the dialog shows the error and stays open.
        initial_value: The input's initial text.
        suggestions: Keywords that can be clicked, and to which a typed prefix is completed.
    """

    @dataclass
    class Rejected(Message):
        """Posted to the app, which redacts `error` for this user and passes it to `prompt.show_rejection`."""

        prompt: "Prompt"
        error: UserError

    def __init__(
        self,
        title: str,
        hint: str,
        on_submit: Callable[[str], object],
        initial_value: str = "",
        suggestions: tuple[str, ...] = (),
    ) -> None:
        super().__init__(title, (KeyHint("enter", "confirm"), KeyHint("escape", "cancel")))
        self._hint = hint
        self._submit_callback = on_submit
        self._initial_value = initial_value
        self._suggestions = suggestions

    def compose_body(self) -> ComposeResult:
        """Yield the input and its hint."""
        yield Input(self._initial_value, suggester=SuggestFromList(self._suggestions), compact=True)
        yield WrappedText(id="hint")
        if self._suggestions:
            choice_bar = ChoiceBar()
            choice_bar.set_choices(self._suggestions)
            yield choice_bar

    def show_rejection(self, text: str) -> None:
        """Display the error message `text` in place of the hint, unless the dialog has since been closed."""
        if self.is_active:
            self.query_one(WrappedText).set_lines([(text, ERROR)])

    def on_mount(self) -> None:
        self.query_one(WrappedText).set_lines([(self._hint, MUTED)])

    def on_input_submitted(self, message: Input.Submitted) -> None:
        self._submit_text(message.value.strip())

    def on_choice_bar_selected(self, message: ChoiceBar.Selected) -> None:
        self._submit_text(message.value)

    def _submit_text(self, text: str) -> None:
        try:
            if text and self.is_active:
                self._submit_callback(self._complete_prefix(text))
        except UserError as error:
            self.app.post_message(self.Rejected(self, error))
        else:
            self.close_if_active()

    def _complete_prefix(self, text: str) -> str:
        """Return the suggestion that the input displays for `text`, or `text` if there is none."""
        if text in self._suggestions:
            return text
        return next((suggestion for suggestion in self._suggestions if suggestion.startswith(text)), text)


def remove_thousands_separators(text: str) -> str:
    """Return `text` without its commas if it is a number such as "1,000". Any other text, as "1,5", is unchanged."""
    return text.replace(",", "") if _GROUPED_NUMBER_PATTERN.fullmatch(text.strip()) else text


def create_budget_prompt(view: SessionView, set_budget: Callable[[str], object]) -> Prompt:
    """Return a prompt that validates an amount or a budget policy, and passes its text to `set_budget`."""
    state = view.state
    keywords = tuple(str(policy) for policy in (*BUDGET_POLICIES, BudgetPolicy.NONE, BudgetPolicy.AUTO))

    def submit_budget(text: str) -> None:
        text = remove_thousands_separators(text)
        settings = state.settings.replace_values({"budget": text})
        if settings.budget == BudgetPolicy.TRUE_COST:
            # This raises for a trip without a receipt, while the prompt is still open to show the error.
            compute_budget(view.store, state.trip, settings)
        set_budget(text)

    current_budget = "none" if state.budget is None else view.store.money.format_amount(state.budget)
    hint = f"Now {current_budget}. Type an amount, or one of:"
    return Prompt("Budget", hint, submit_budget, suggestions=keywords)
