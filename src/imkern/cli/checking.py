"""`imkern check`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from imkern.cli import options as o
from imkern.cli.output import finish, plain, print_table, say

N_NAMED = 5  # of each kind of finding; the page names all


@o.computing
def check(
    data: Annotated[Path, Argument(help="A folder of pictures or of class folders, or a CSV table.")],
    output: Annotated[Path, Option("-o", "--output", "--report", help="The page to write.")] = Path(
        "imkern-check.html"
    ),
    as_json: o.Json = False,
    task: o.Task = "classification",
) -> None:
    """Show what imkern sees in the data, before any training."""
    from imkern.evaluation.overview import look_over
    from imkern.report.pages import write_overview

    overview = look_over(data, numeric=task == "regression")
    if as_json:
        print(json.dumps(overview.summary, indent=2))
    else:
        _print(overview.summary)
    write_overview(overview, output)
    say(f"Open {output} to see the pictures as they are read.")
    finish(overview.summary["unreadable"])


def _print(summary: dict[str, Any]) -> None:
    for title, counts in (("class", summary["classes"]), ("size", summary["sizes"]), ("depth", summary["depths"])):
        shown = list(counts.items()) if title == "class" else list(counts.items())[:N_NAMED]
        others = [["others", sum(list(counts.values())[len(shown) :])]] * (len(counts) > len(shown))
        print_table([[title, "pictures"], *shown, *others])
    if summary["window"]:
        print(f"In deep pictures, {summary['window']}.")
    findings = {
        "groups of copies, perhaps resized, mirrored or turned": [
            " = ".join(group[:N_NAMED]) for group in summary["copies"]
        ],
        "groups of related shots, which a split keeps together": [
            ", ".join(group[:N_NAMED]) for group in summary["related"]
        ],
        "blank pictures": summary["blank"],
        "unreadable pictures": list(summary["unreadable"]),
        "skipped files and folders": summary["skipped"],
    }
    for title, names in findings.items():
        print(f"{title.capitalize()}: {len(names)}")
        for name in names[:N_NAMED]:
            print(plain(f"  {name}"))
