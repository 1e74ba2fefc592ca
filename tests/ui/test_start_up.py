"""What the app imports and links before its first list."""

import subprocess
import sys

import pytest

from tcnbr_tui.session.runtime_tuning import link_extension

_DEFERRED_MODULES = {
    "ortools",
    "tcnbr_tui.lessons.loader",
    "tcnbr_tui.scripting.parser",
    "tcnbr_tui.session.lesson_runner",
    "tcnbr_tui.ui.views.svg",
}


def run_python(code: str) -> str:
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
def test_launch_limits_blas_threads_before_numpy_and_defers_unneeded_modules():
    code = """
import os, sys
from tcnbr_tui.cli import app, main
os.environ.pop("OPENBLAS_NUM_THREADS", None)
def report_numpy_import(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        print(os.getenv("OPENBLAS_NUM_THREADS"))
sys.addaudithook(report_numpy_import)
app.require_terminal = app.launch_app = lambda *args, **options: None
main(["--user", "1"])
import tcnbr_tui.ui.launch, tcnbr_tui.ui.screens.cart, tcnbr_tui.selection.solvers.cp_sat
print(*sys.modules)
"""
    blas_thread_count, *module_names = run_python(code).split()
    assert blas_thread_count == "1"
    assert _DEFERRED_MODULES & set(module_names) == set()


@pytest.mark.skipif(sys.platform != "linux", reason="Extensions are linked in advance only on Linux.")
def test_link_extension_links_the_library_without_importing_it():
    code = """
import sys
from tcnbr_tui.session.runtime_tuning import link_extension
link_extension("ortools.sat.python.cp_model_helper")
print("cp_model_helper" in open("/proc/self/maps").read(), "ortools.sat.python.cp_model_helper" in sys.modules)
"""
    assert run_python(code).split() == ["True", "False"]


@pytest.mark.parametrize("module_name", ["missing_package.extension", "missing_extension"])
def test_link_extension_ignores_a_missing_module(module_name):
    link_extension(module_name)
