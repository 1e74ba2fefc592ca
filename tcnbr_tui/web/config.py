"""The server's configuration: data, settings and lesson, loaded and validated once before any client connects."""

import logging
import os
import pickle
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from tcnbr_tui.config.choices import PriceRule
from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.config.data import DataSettings
from tcnbr_tui.dataset.sources import EXAMPLE, TA_FENG, open_store
from tcnbr_tui.dataset.store import Store
from tcnbr_tui.errors import OptionError
from tcnbr_tui.files import make_absolute_path
from tcnbr_tui.lessons.loader import Lesson
from tcnbr_tui.plugins import resolve_plugin
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.scoring.factory import create_scorer
from tcnbr_tui.scripting.component_allowlist import ComponentReference, get_component_reference
from tcnbr_tui.scripting.instructions import Screenshot, ScriptLine, Task
from tcnbr_tui.selection.solvers.factory import create_solver
from tcnbr_tui.simulation.commands import Open, Set
from tcnbr_tui.simulation.engine import Engine
from tcnbr_tui.simulation.settings import Settings

logger = logging.getLogger(__name__)

# Every client can open the built-in lessons, which use these data sets.
_BUILT_IN_LESSON_DATA = (DataSettings(TA_FENG), DataSettings(EXAMPLE))


@dataclass(frozen=True)
class ServerConfig:
    """Everything that the server offers its clients. Workers receive it as a pickle in a private directory.

    Attributes:
        data: The data set that a new session uses.
        settings: The settings that a new session starts with.
        open_command: The customer and trip that a new session opens, if it selects a customer or a guest.
        lesson: The lesson that a new session starts in, without server paths or screenshots.
        submission_directory: The directory for submissions, or None if they are not collected.
        stores: Every data set that a client can reach, so that no worker reads a data file.
        allowed_components: The scorers, solvers and other components that the command line or the lesson names.
        score_files: The absolute path of each score file, by the short name that clients see.
    """

    data: DataSettings
    settings: Settings
    open_command: Open
    lesson: Lesson | None
    submission_directory: Path | None
    stores: Mapping[DataSettings, Store]
    allowed_components: frozenset[ComponentReference]
    score_files: Mapping[str, str]

    @property
    def lesson_name(self) -> str | None:
        """The value of the URL parameter `lesson` that selects the served lesson."""
        if self.lesson is None:
            return None
        return self.lesson.name or self.lesson.source.stem

    def save_pickle(self, path: Path) -> None:
        """Write this configuration to `path`."""
        path.write_bytes(pickle.dumps(self, pickle.HIGHEST_PROTOCOL))

    @classmethod
    def load_pickle(cls, path: Path) -> Self:
        """Read a configuration that `save_pickle` wrote to `path`."""
        config: Self = pickle.loads(path.read_bytes())
        return config


def build_server_config(
    data: DataSettings,
    settings: Settings,
    open_command: Open,
    lesson: Lesson | None,
    submission_directory: Path | None,
    progress: ProgressCallback,
) -> ServerConfig:
    """Load every data set and component in use, so that errors and training happen before the server starts.

    Args:
        data: The data set for new sessions.
        settings: The settings for new sessions.
        open_command: The customer and trip for new sessions.
        lesson: The lesson to serve, if any.
        submission_directory: The directory for submissions, if they are collected.
        progress: Receives the progress of loading and training.

    Raises:
        UserError: If a data set, component, customer or trip cannot be loaded.
    """
    score_files: dict[str, str] = {}
    settings = _shorten_scorer_setting(settings, score_files)
    usages = [(data, component) for component in _iter_components(settings, ())]
    price_rules = {settings.prices}
    if lesson is not None:
        lesson = _sanitize_lesson(lesson, score_files)
        script = lesson.script
        price_rules.add(script.settings.prices)
        usages += [(script.data, component) for component in _iter_components(script.settings, script.lines)]

    scorer_factory = partial(create_scorer, score_files=score_files)
    engines: dict[DataSettings, Engine] = {}
    for source in dict.fromkeys([*(source for source, _ in usages), *_BUILT_IN_LESSON_DATA]):
        store = open_store(progress=progress, **source.format_values())
        engines[source] = Engine(store, progress, create_scorer=scorer_factory)

    for source, component in dict.fromkeys(usages):
        logger.info("Loading the %s %s", component.option, component.name)
        if component.option == "solver":
            create_solver(component.name)
        elif component.option == "scorer":
            prepare_scorer(engines[source], ComponentSpec(component.name), price_rules)
        elif not component.is_built_in:
            resolve_plugin(component.option, ComponentSpec(component.name))
    if open_command.selects_customer:
        engines[data].open_customer_trip(settings, open_command)

    # The app shows the reading report of a freshly parsed store, which would disclose the file's other columns.
    stores = {source: replace(engine.store, is_freshly_parsed=False) for source, engine in engines.items()}
    return ServerConfig(
        data=data,
        settings=settings,
        open_command=open_command,
        lesson=lesson,
        submission_directory=submission_directory,
        stores=stores,
        allowed_components=frozenset(component for _, component in usages),
        score_files=score_files,
    )


def prepare_scorer(engine: Engine, spec: ComponentSpec, price_rules: Collection[PriceRule] = ()) -> None:
    """Load or train the scorer `spec` for every day on which a client can open a trip in `engine.store`.

    Args:
        engine: The engine that caches the scorer.
        spec: The scorer.
        price_rules: The rules that the served settings select. Those of `auto` are always prepared.
    """
    store = engine.store
    scorer = engine.get_scorer(spec)
    all_days = {*store.purchases.trip_day.tolist(), store.next_day}
    scorer.prepare(all_days, PriceRule.MEAN)
    scorer.prepare(all_days if PriceRule.CURRENT in price_rules else {store.next_day}, PriceRule.CURRENT)


def _iter_components(settings: Settings, lines: Iterable[ScriptLine]) -> Iterator[ComponentReference]:
    """Yield each component that `settings`, `lines` or a solution in `lines` names, in canonical spelling."""
    specs = {"scorer": settings.scorer, "solver": settings.solver} | settings.get_external_components()
    for option_name, spec in specs.items():
        yield ComponentReference(option_name, spec.name)
    for line in lines:
        if isinstance(line.instruction, Task):
            yield from _iter_components(settings, line.instruction.solution)
            continue
        component = get_component_reference(line.instruction)
        if component is not None:
            spec = Settings.find_option(component.option).parse(component.name)
            yield ComponentReference(component.option, str(spec))


def _register_score_file(scorer_name: str, score_files: dict[str, str]) -> str:
    """If `scorer_name` is a path, add it to `score_files` and return its short name. Otherwise return it unchanged.

    Screens, the settings dialog and exports all show the scorer's name, which must not disclose a server directory.
    """
    path = make_absolute_path(scorer_name, Path())
    has_path_syntax = any(character in scorer_name for character in "./\\")
    if not has_path_syntax or not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an overlong name.
        return scorer_name
    file_name = Path(path).name
    short_name = file_name if "." in file_name else f"./{file_name}"
    if score_files.setdefault(short_name, path) != path:
        raise OptionError(f"Two score files are both named {file_name}. Rename one of them.")
    return short_name


def _shorten_scorer_setting(settings: Settings, score_files: dict[str, str]) -> Settings:
    short_name = _register_score_file(settings.scorer.name, score_files)
    return replace(settings, scorer=replace(settings.scorer, name=short_name))


def _sanitize_lesson(lesson: Lesson, score_files: dict[str, str]) -> Lesson:
    """Return `lesson` without server directories, and without `screenshot` lines, which would write on the server."""
    source_name = lesson.name or lesson.source.name
    script = replace(
        lesson.script,
        settings=_shorten_scorer_setting(lesson.script.settings, score_files),
        lines=_sanitize_lines(lesson.script.lines, source_name, score_files),
    )
    pages = [_sanitize_lines(page, source_name, score_files) for page in lesson.pages]
    return replace(lesson, script=script, pages=tuple(page for page in pages if page))


def _sanitize_lines(
    lines: Iterable[ScriptLine], source_name: str, score_files: dict[str, str]
) -> tuple[ScriptLine, ...]:
    sanitized_lines = []
    for line in lines:
        instruction = line.instruction
        if isinstance(instruction, Screenshot):
            continue
        if isinstance(instruction, Set) and instruction.option == "scorer":
            instruction = Set("scorer", _register_score_file(str(instruction.value), score_files))
        elif isinstance(instruction, Task):
            checks = tuple(
                (_replace_source_name(location, source_name), assertion) for location, assertion in instruction.checks
            )
            solution = _sanitize_lines(instruction.solution, source_name, score_files)
            instruction = replace(instruction, checks=checks, solution=solution)
        sanitized_lines.append(ScriptLine(_replace_source_name(line.location, source_name), instruction))
    return tuple(sanitized_lines)


def _replace_source_name(location: str, source_name: str) -> str:
    """Replace the path in a `location` of the form "<path>, line <number>"."""
    return source_name + location[location.rfind(", line ") :]
