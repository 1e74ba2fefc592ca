"""The settings of an evaluation run."""

from dataclasses import dataclass, replace
from enum import StrEnum

from tcnbr_tui.config.options import OptionSet, declare_option
from tcnbr_tui.config.value_types import BOOLEAN, make_enum_type, make_integer_type, make_optional_type, make_text_type

HEADLINE_OPTIONS = ("scorer", "solver", "mode", "budget")
"""The cart options that head every result, whether or not they vary."""

_GROUP = "evaluation"


def _join_metric_keys(value: object) -> str | None:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) and value else None


_METRIC_LIST = replace(make_text_type("KEY,…"), convert_object=_join_metric_keys)


class EvaluationProtocol(StrEnum):
    """Which customers and products an evaluation includes."""

    PAPER = "paper"
    TAIW = "taiw"
    ALL = "all"


@dataclass(frozen=True)
class EvaluationSettings(OptionSet):
    """Which trips are evaluated, and on which workers."""

    protocol: EvaluationProtocol = declare_option(
        "protocol",
        EvaluationProtocol.PAPER,
        make_enum_type(EvaluationProtocol),
        "Which customers and products are included.",
        _GROUP,
    )
    live: bool = declare_option(
        "live", False, BOOLEAN, "Also replay each trip, for the hit rate and the share of the optimum.", _GROUP
    )
    validation: bool = declare_option(
        "validation", False, BOOLEAN, "Use each customer's trip before the last: for tuning.", _GROUP
    )
    sample: int | None = declare_option(
        "sample", None, make_optional_type(make_integer_type(1, 10**9)), "Only N customers, drawn by --seed.", _GROUP
    )
    jobs: int | None = declare_option(
        "jobs",
        None,
        make_optional_type(make_integer_type(1, 256)),
        "The number of processes; by default one per core, up to 4.",
        _GROUP,
    )
    cluster: str | None = declare_option(
        "cluster", None, make_optional_type(make_text_type("ADDRESS")), "Run on this Dask scheduler.", _GROUP
    )
    metrics: str | None = declare_option(
        "metrics",
        None,
        make_optional_type(_METRIC_LIST, "all"),
        "Compute only these metrics, as in recall,spend.",
        _GROUP,
    )
    timings: bool = declare_option(
        "timings", False, BOOLEAN, "Add the median solve time, which varies from run to run.", _GROUP
    )
