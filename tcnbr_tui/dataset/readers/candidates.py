"""Candidate mappings of roles to columns, and the one rule that accepts a candidate or asks the user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from tcnbr_tui.dataset.ambiguity import AmbiguousDataError, Choice, format_conditional_advice
from tcnbr_tui.dataset.readers.columns import Column
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.roles import Role, merge_column_roles
from tcnbr_tui.text import join_words


class Support(Enum):
    """How the values bear on a candidate. A mapping that they refute is not a candidate."""

    CONFIRMED = auto()
    POSSIBLE = auto()


@dataclass(frozen=True)
class Candidate:
    """One mapping of some roles to columns.

    Attributes:
        label: A clause that states it, such as "'counts' is the quantity".
        columns: The column of each role that it decides, or None for a role that stays empty.
        evidence: What the values show, as a clause.
        support: Whether the values confirm it, or only fail to refute it.
        options: The values of options other than `--columns` that select it.
    """

    label: str
    columns: Mapping[Role, Column | None]
    evidence: str = ""
    support: Support = Support.POSSIBLE
    options: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    """A decision about the roles, with every candidate that fits the values.

    Attributes:
        text: The sentences that state the decision, if the user has to make it.
        candidates: The most likely first.
        advice: Replaces the sentence that lists the flags of the candidates.
    """

    text: str
    candidates: Sequence[Candidate]
    advice: str = ""


def select_candidate(log: PurchaseLog, question: Question) -> Candidate:
    """Return the candidate that the values confirm, provided that no other fits.

    Raises:
        AmbiguousDataError: Otherwise, with a choice for each candidate.
    """
    first_candidate, *other_candidates = question.candidates
    if first_candidate.support is Support.CONFIRMED and not other_candidates:
        return first_candidate
    choices = [convert_to_choice(log, candidate) for candidate in question.candidates]
    raise AmbiguousDataError(question.text, choices, question.advice or format_conditional_advice(choices))


def convert_to_choice(log: PurchaseLog, candidate: Candidate) -> Choice:
    """Return `candidate` as the option values that select it."""
    references = {role: log.get_reference(column) if column else "" for role, column in candidate.columns.items()}
    options = {"columns": merge_column_roles(log.settings, references)} if references else {}
    return Choice(candidate.label, options | dict(candidate.options), candidate.evidence)


def propose_column(role: Role, column: Column, evidence: str = "", support: Support = Support.POSSIBLE) -> Candidate:
    """Return the candidate that assigns `column` to `role`."""
    return Candidate(f"{column.name!r} is the {role.replace('-', ' ')}", {role: column}, evidence, support)


def build_unused_column_question(
    log: PurchaseLog, role: Role, candidates: Sequence[Candidate], empty_label: str
) -> Question | None:
    """Return the question whether one of the unused columns of `candidates` has `role`, or None if there are none.

    Args:
        log: The log, in which `role` is empty.
        role: The role in question.
        candidates: One for each interpretation of an unused column.
        empty_label: The label of the further candidate that leaves `role` empty.
    """
    if not candidates:
        return None
    columns = [column for candidate in candidates for column in candidate.columns.values() if column]
    names = [repr(column.name) for column in dict.fromkeys(columns) if column in log.unused_columns]
    text = f"In {log.source}, {join_words(names, 'or')} could be the {role}."
    return Question(text, [*candidates, Candidate(empty_label, {role: None})])
