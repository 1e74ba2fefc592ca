"""The paper's method: a genetic algorithm over the 20 highest-scored candidates, through `geneticalgorithm2`."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import OppOpPopInit  # noqa: F401 - the library imports it lazily, and `_isolate_library_random` must patch it too.
from geneticalgorithm2 import GeneticAlgorithm2

from tcnbr_tui.arrays import Floats
from tcnbr_tui.selection.problem import Problem, Solution, SolveStatus
from tcnbr_tui.selection.solvers.protocol import (
    BaseSolver,
    PartialSolution,
    SearchStep,
    StepCallback,
    solve_empty_problem,
)

CANDIDATE_COUNT = 20
POPULATION_SIZE = 40
GENERATION_COUNT = 100

# The paper gives an infeasible list a fitness of minus infinity. The library minimises, and needs finite numbers.
_INFEASIBLE_LOSS = 1.0
_MAX_TIE_BREAK = 0.25
_RUN_LOCK = threading.Lock()


def _isolate_library_random() -> None:
    """Replace the library's `random` module with a private generator.

    The library seeds and draws from the global generators, and accepts no other. Another thread that uses `random`
    would otherwise change a seeded run, and be changed by it.
    """
    generator = random.Random()
    for name, module in list(sys.modules.items()):
        if name.startswith(("geneticalgorithm2", "OppOpPopInit")) and vars(module).get("random") is random:
            vars(module)["random"] = generator


_isolate_library_random()


@contextmanager
def _lock_random_state() -> Iterator[None]:
    """Serialize runs, and restore NumPy's global generator afterwards, since the library reseeds it."""
    with _RUN_LOCK:
        numpy_state = np.random.get_state()
        try:
            yield
        finally:
            np.random.set_state(numpy_state)


class _IntegerGeneticAlgorithm(GeneticAlgorithm2):  # type: ignore[misc]
    def mut_middle(self, x: Floats, p1: Floats, p2: Floats) -> Floats:
        # The library passes the parents' float genes to `randint`, which rejects floats from Python 3.12 on.
        return super().mut_middle(x, p1.astype(np.int64), p2.astype(np.int64))


class GeneticSolver(BaseSolver):
    """An inexact solver whose chromosomes have one Boolean gene for each item."""

    name = "genetic"

    def __init__(self, population_size: int = POPULATION_SIZE, generation_count: int = GENERATION_COUNT) -> None:
        self._population_size = population_size
        self._generation_count = generation_count

    def _solve_supported(self, problem: Problem, seed: int) -> Solution:
        score_order = np.argsort(-problem.items.score, kind="stable")
        is_new_product = np.diff(problem.items.product[score_order], prepend=-1) != 0
        top_indices = score_order[np.cumsum(is_new_product) <= CANDIDATE_COUNT]
        return self.solve_with_callback(problem.select_items(top_indices), seed, None)

    def solve_with_callback(self, problem: Problem, seed: int, callback: StepCallback | None) -> Solution:
        """Run the search, with one step for each generation. See `TraceableSolver`."""
        if not len(problem):
            return solve_empty_problem(problem, is_proven=False)

        # The library sorts with NumPy, whose order among ties depends on the processor. These terms prevent ties.
        tie_breaks = np.random.RandomState(0).random_sample(len(problem))

        # A population converges, so most chromosomes are repeats.
        @cache
        def compute_loss(selected_indices: tuple[int, ...]) -> float:
            indices = list(selected_indices)
            tie_break = sum(tie_breaks[indices].tolist()) % _MAX_TIE_BREAK
            if not problem.is_feasible(indices):
                return tie_break + _INFEASIBLE_LOSS
            return tie_break - problem.compute_value(problem.get_items(indices))

        def report_generation(generation: int, report: object, chromosomes: Floats, losses: object) -> None:
            if callback:
                population = [PartialSolution(problem.get_items(_decode_genes(genes))) for genes in chromosomes]
                callback(SearchStep(population))

        algorithm = _IntegerGeneticAlgorithm(
            dimension=len(problem),
            variable_type="bool",
            algorithm_parameters={
                "max_num_iteration": self._generation_count,
                "population_size": self._population_size,
            },
        )
        with _lock_random_state():
            result = algorithm.run(
                function=lambda genes: compute_loss(tuple(_decode_genes(genes))),
                callbacks=[report_generation],
                seed=seed,
                no_plot=True,
                disable_printing=True,
                progress_bar_stream=None,
            )

        value_history = tuple(None if loss >= _INFEASIBLE_LOSS else round(-loss) for loss in algorithm.report)
        if result.score >= _INFEASIBLE_LOSS:
            return Solution(None, SolveStatus.UNKNOWN, problem, value_history)
        items = problem.get_items(_decode_genes(result.variable))
        return Solution(items, SolveStatus.FEASIBLE, problem, value_history)


def _decode_genes(genes: Floats) -> list[int]:
    return genes.nonzero()[0].tolist()
