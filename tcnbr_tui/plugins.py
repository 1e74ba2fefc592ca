"""Loading, serialization and error reporting for users' classes, which are named as `package.module:Name`."""

import inspect
import logging
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from pickle import PicklingError
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.errors import PluginError, TcnbrError

logger = logging.getLogger(__name__)


def load_plugin(component_type: str, spec: ComponentSpec, method_signature: str) -> Any:
    """Return an instance of a user's component.

    Args:
        component_type: What error messages call the component, such as "scorer".
        spec: Its import path, or the class, factory or instance itself.
        method_signature: The required method, such as "score(history, customer)".

    Raises:
        PluginError: If it cannot be imported or instantiated, or lacks the method.
    """
    source = resolve_plugin(component_type, spec).source
    method_name = method_signature.partition("(")[0]
    with wrap_plugin_errors(component_type, spec.name, "could not be loaded"):
        is_instance = not isinstance(source, type) and hasattr(source, method_name)
        instance = source if is_instance else source()
    if not callable(getattr(instance, method_name, None)):
        raise PluginError(f"The {component_type} {spec} needs a method {method_signature}.")
    return instance


def resolve_plugin(component_type: str, spec: ComponentSpec) -> ComponentSpec:
    """Return `spec` with its `source` imported.

    Raises:
        PluginError: If the import fails.
    """
    if spec.is_object:
        return spec
    # Unlike `python`, an installed command does not have the working directory on its import path.
    working_directory = str(Path.cwd())
    if working_directory not in sys.path:
        sys.path.append(working_directory)
    logger.debug("Importing the %s %s", component_type, spec)
    with wrap_plugin_errors(component_type, spec.name, "could not be loaded"):
        return ComponentSpec.from_object(resolve_name(spec.name), spec.name)


def serialize_task(task: object, specs: Iterable[ComponentSpec]) -> bytes:
    """Pickle `task` for a worker process.

    The users' modules behind `specs` are pickled by value, because their files may have changed since the import.

    Raises:
        PluginError: If a user's component cannot be pickled.
    """
    import cloudpickle

    user_modules = _find_user_modules(specs)
    for module in user_modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        # A module that holds a lock or an open file can be pickled only by reference.
        with suppress(TypeError, PicklingError):
            return cloudpickle.dumps(task)
    finally:
        for module in user_modules:
            cloudpickle.unregister_pickle_by_value(module)
    try:
        return cloudpickle.dumps(task)
    except (TypeError, PicklingError) as error:
        raise PluginError(f"Your class cannot be sent to other processes ({error}). Use one job.") from error


def _find_user_modules(specs: Iterable[ComponentSpec]) -> set[ModuleType]:
    """Return the modules that define `specs`, except built-in modules, installed packages and this package."""
    user_modules = set()
    for spec in specs:
        module = inspect.getmodule(spec.source if isinstance(spec.source, type) else type(spec.source))
        module_path = getattr(module, "__file__", None)
        if module is None or not module_path or "site-packages" in module_path:
            continue
        if module.__name__.partition(".")[0] != "tcnbr_tui":
            user_modules.add(module)
    return user_modules


@contextmanager
def wrap_plugin_errors(component_type: str, name: str, failure: str = "failed") -> Iterator[None]:
    """Convert an exception in a user's code to a one-line `PluginError` with its file and line.

    Args:
        component_type: What the message calls the component, such as "scorer".
        name: Its `package.module:Name`.
        failure: The predicate of the message.
    """
    try:
        yield
    except TcnbrError:
        raise
    except (Exception, SystemExit) as error:
        location = _format_error_location(error, name.partition(":")[0])
        raise PluginError(
            f"The {component_type} {name} {failure}: {type(error).__name__}: {error}{location}"
        ) from error


def _format_error_location(error: BaseException, module_name: str) -> str:
    """Return the innermost frame in `module_name` as " (file, line N)", or "" if there is none."""
    for frame, line_number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__") == module_name:
            return f" ({Path(frame.f_code.co_filename).name}, line {line_number})"
    return ""
