"""Resolves an ambiguous data file one question at a time, for the import dialog."""

from dataclasses import dataclass

from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.ambiguity import AmbiguousDataError, Choice
from tcnbr_tui.dataset.preview import ImportPreview, ImportPreviewer
from tcnbr_tui.errors import DataError

_MAX_ASSUMPTION_COUNT = 3


@dataclass(frozen=True)
class ImportStep:
    """Dataset options, and the `error` that prevents opening the data with them, if there is one."""

    settings: DataSettings
    error: DataError | None

    @property
    def choices(self) -> tuple[Choice, ...]:
        """The answers to the open question, if `error` is one."""
        return self.error.choices if isinstance(self.error, AmbiguousDataError) else ()


@dataclass(frozen=True)
class AnswerPreview:
    """What a set of dataset options gives.

    Attributes:
        error: The question or the error that these options leave, if any.
        preview: The columns, products and trips under these options and `assumptions`.
        assumptions: The first answer to each question that follows.
    """

    error: DataError | None
    preview: ImportPreview
    assumptions: tuple[Choice, ...]


class AnswerPreviewer:
    """Builds and caches previews. Only one thread may use it."""

    def __init__(self) -> None:
        self._previewer = ImportPreviewer()
        self._previews: dict[DataSettings, ImportPreview] = {}

    def preview_answer(self, settings: DataSettings) -> AnswerPreview:
        """Return the preview of `settings`, assuming the first answer to each question that they leave open."""
        preview = self._get_preview(settings)
        first_error = preview.error
        assumptions: list[Choice] = []
        while isinstance(preview.error, AmbiguousDataError) and len(assumptions) < _MAX_ASSUMPTION_COUNT:
            assumptions.append(preview.error.choices[0])
            settings = assumptions[-1].apply_to(settings)
            preview = self._get_preview(settings)
        return AnswerPreview(first_error, preview, tuple(assumptions))

    def _get_preview(self, settings: DataSettings) -> ImportPreview:
        if settings not in self._previews:
            self._previews[settings] = self._previewer.build_preview(settings)
        return self._previews[settings]
