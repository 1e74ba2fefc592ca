"""An evaluation as a table for a paper, in Markdown or LaTeX."""

import re
from collections.abc import Callable

from tcnbr_tui.evaluation.summary import Summary
from tcnbr_tui.evaluation.tables import (
    describe_constant_metrics,
    format_difference,
    format_estimate,
    get_displayed_metric_keys,
)
from tcnbr_tui.text import escape_control_characters

_MARKDOWN_SPECIAL_CHARACTER = re.compile(r"[\\|<>&\[\]*_`~$]")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def format_latex_table(summary: Summary) -> str:
    """Format `summary` as a `booktabs` table with one column for each variant, between its provenance and notes."""
    header, *rows = (" & ".join(cells) + r" \\" for cells in _build_cells(summary, _escape_latex))
    lines = [
        f"% {_describe_provenance(summary)}",
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{l{'r' * len(summary['results'])}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        "",
        rf"{{\footnotesize {_escape_latex(_describe_table(summary))}}}",
    ]
    return "\n".join(lines) + "\n"


def format_markdown_table(summary: Summary) -> str:
    """Format `summary` as a Markdown table with one column for each variant, between its provenance and notes."""
    from tabulate import tabulate

    header, *rows = _build_cells(summary, _escape_markdown)
    alignments = ["left", *("right" for _ in summary["results"])]
    table = tabulate(rows, header, tablefmt="pipe", disable_numparse=True, colalign=alignments if rows else None)
    # An HTML comment must not contain two consecutive hyphens.
    comment = re.sub(r"-(?=-)", "- ", _describe_provenance(summary))
    return f"<!-- {comment} -->\n\n{table}\n\n{_escape_markdown(_describe_table(summary))}\n"


def _build_cells(summary: Summary, escape_text: Callable[[str], str]) -> list[list[str]]:
    """Return the header, and for each metric a row of means and, with several variants, a row of differences."""
    results = summary["results"]
    label_options = summary["varied"] or ["scorer"]
    labels = [", ".join(f"{name} {result['settings'][name]}" for name in label_options) for result in results]
    rows = [["metric", *labels]]
    for key in get_displayed_metric_keys(summary):
        rows.append([key, *(format_estimate(key, result[key], result["intervals"][key]) for result in results)])
        if key in results[-1]["differences"]:
            rows.append([f"{key}, difference", *(format_difference(key, result) for result in results)])
    return [[escape_text(cell) for cell in row] for row in rows]


def _describe_table(summary: Summary) -> str:
    sentences = [f"Means over {summary['evaluated']:,} customers, ± their 95% intervals."]
    if len(summary["results"]) > 1:
        sentences.append(f"Each difference is paired by customer, and is from {summary['baseline']}.")
    sentences += [describe_constant_metrics(summary), summary["assumptions"]]
    return " ".join(filter(None, sentences))


def _describe_provenance(summary: Summary) -> str:
    option_values = summary["results"][0]["settings"]
    fixed_options = [f"{name} {value}" for name, value in option_values.items() if name not in summary["varied"]]
    return escape_control_characters(
        f"tcnbr-tui {summary['version']}, data {summary['fingerprint']}, protocol {summary['protocol']}, "
        f"{summary['trips']} trips of {summary['evaluated']} customers; {', '.join(fixed_options)}"
    )


def _escape_latex(text: str) -> str:
    return escape_control_characters(text).translate(_LATEX_ESCAPES)


def _escape_markdown(text: str) -> str:
    # An underscore inside a word starts no emphasis, so metric keys stay readable in the source.
    escaped_text = _MARKDOWN_SPECIAL_CHARACTER.sub(r"\\\g<0>", escape_control_characters(text))
    return re.sub(r"(?<=[A-Za-z0-9])\\_(?=[A-Za-z0-9])", "_", escaped_text)
