"""Creates solvers by name. A solver's module, and any library that it needs, is imported only when it is selected."""

import sys
from importlib import import_module
from types import ModuleType

from tcnbr_tui.config.components import ComponentSpec
from tcnbr_tui.errors import DependencyError
from tcnbr_tui.selection.solvers.plugin import PluginSolver
from tcnbr_tui.selection.solvers.protocol import Solver
from tcnbr_tui.selection.solvers.registry import SOLVERS


def create_solver(spec: ComponentSpec | str, **parameters: int) -> Solver:
    """Create a built-in solver, or the adapter for a user's solver.

    Args:
        spec: A key of `SOLVERS`, a `package.module:Name` path, or a spec that holds a class or an object.
        **parameters: Passed to the constructor of a built-in solver.

    Raises:
        DependencyError: If a built-in solver's library cannot be imported.
        PluginError: If a user's class cannot be loaded.
    """
    if isinstance(spec, str):
        spec = ComponentSpec(spec)
    if spec.is_object or spec.name not in SOLVERS:
        return PluginSolver(spec)
    module_name, _, class_name = SOLVERS[spec.name].class_path.partition(":")
    return getattr(import_solver_module(spec.name, module_name), class_name)(**parameters)


def import_solver_module(solver_name: str, module_name: str) -> ModuleType:
    """Import a module of the built-in solver `solver_name`, and report any failure as a `DependencyError`."""
    try:
        return import_module(module_name)
    except Exception as error:
        # A native library raises OSError or ImportError, and a corrupt installation can raise any exception.
        raise DependencyError(_format_import_failure(solver_name, error)) from error


def _format_import_failure(solver_name: str, error: Exception) -> str:
    cause = " ".join(str(error).split()).rstrip(".")
    if solver_name == "cp-sat" and "highspy" in sys.modules:
        remedy = "OR-Tools and highspy each bundle their own HiGHS, so use them in separate processes"
    elif sys.platform == "win32" and ("DLL" in cause.upper() or isinstance(error, OSError)):
        remedy = "Install the Microsoft Visual C++ Redistributable"
    else:
        remedy = "Install tcnbr-tui again"
    fallback_name = "dp" if solver_name == "astar" else "astar"
    return (
        f"Solver {solver_name} could not be loaded: {type(error).__name__}: {cause}. "
        f"{remedy}, or pass --solver {fallback_name}."
    )
