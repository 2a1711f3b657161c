"""The arguments and options that commands share."""

import functools
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from imkern.runtime import InputError
from imkern.runtime.settings import overriding

Data = Annotated[
    Path, Argument(help="A folder of class folders, or a CSV table with path, label and optionally group.")
]
Folder = Annotated[Path, Argument(metavar="DIR", help="A folder of pictures, searched at every depth.")]
Pictures = Annotated[list[Path], Argument(help="Pictures, folders of them, or a CSV table with a path column.")]
Model = Annotated[Path, Argument(help="A file written by `imkern train`.")]
Output = Annotated[Path, Option("-o", "--output", help="The file to write.")]
TableOutput = Annotated[
    Path | None, Option("-o", "--output", help="The CSV file to write. By default, standard output.")
]
Preset = Annotated[str, Option(help="fast, classic, deep, deep-only, best, or auto: deep if its weights can be had.")]
OwnPreset = Annotated[str, Option(help="The file keeps its own preset. Name one to refuse a file with another.")]
Kernels = Annotated[
    list[str] | None,
    Option(
        "--kernel",
        help="In place of the preset's kernels; may be repeated. One of histogram, summation, matching, "
        "optimal-matching, best-matches, principal-angles, bhattacharyya, covariance, walk, treewalk. "
        "Settings may follow, as in walk:depth=4,mu=0.2.",
    ),
]
Backbone = Annotated[str | None, Option(help="For the deep presets: a Hugging Face model, or a local folder.")]
MovedBackbone = Annotated[
    str | None,
    Option("--backbone", metavar="DIR", help="Where the file's backbone is, if it has moved."),
]
Task = Annotated[
    Literal["classification", "regression", "inspection"],
    Option(help="With regression, the labels are numbers. Inspection learns from pictures of good parts."),
]
Good = Annotated[str, Option(metavar="NAME", help="Inspection: what the folder or label of the good parts is called.")]
FalseRejects = Annotated[
    float | None, Option(help="Inspection: the share of good parts that may be rejected. By default 0.05.")
]
Size = Annotated[int | None, Option(help="Inspection: look at about so many pixels squared. By default 448 or more.")]
Mask = Annotated[Path | None, Option(metavar="PICTURE", help="Inspection: white where to inspect.")]
Columns = Annotated[
    list[str] | None, Option("--column", help="Learn from this column of the table too; may be repeated.")
]
FindGroups = Annotated[
    bool, Option("--auto-groups/--no-auto-groups", help="Without a group column, keep repeated shots together.")
]
Landmarks = Annotated[int | None, Option(min=2, help="Compare with only so many training pictures.")]
ClassWeight = Annotated[
    list[str] | None, Option(metavar="CLASS=FACTOR", help="Multiply a class's odds; may be repeated. Or: balanced.")
]
Catch = Annotated[
    list[str] | None,
    Option(metavar="CLASS=SHARE", help="Find this share of a class, as in crack=0.95; may be repeated."),
]
MaxError = Annotated[float | None, Option(help="The share of errors to accept among pictures that need no review.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def _running(
    jobs: Annotated[int | None, Option(min=1, help="Threads. By default, every core.")] = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Neither read nor write the disk cache.")] = False,
    memory: Annotated[float | None, Option(metavar="GB", help="Refuse work that needs more. By default 8.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    engine: Annotated[
        Literal["auto", "onnx", "torch"], Option(help="What runs the backbone. auto: torch for a GPU, else onnx.")
    ] = "auto",
) -> ExitStack:
    from joblib import parallel_config

    with ExitStack() as stack:
        stack.enter_context(overriding(cache=not no_cache, memory_gb=memory, engine=engine))
        stack.enter_context(parallel_config(n_jobs=jobs or -1))
        if scheduler:
            stack.enter_context(_connect(scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        return stack.pop_all()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs the dask extra: pip install ".[dask]" in imkern\'s folder') from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def computing(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that say how work is run, and check its output paths before any work."""
    own, shared = inspect.signature(command), inspect.signature(_running).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        from imkern.runtime.files import require_writable

        inputs = [path for name in ("data", "model", "index", "picture") if (path := given.get(name))]
        for path in filter(None, map(given.get, ("output", "report", "export_groups", "plot"))):
            require_writable(path)
            if path.exists() and any(path.samefile(p) for p in inputs + list(given.get("pictures", ())) if p.exists()):
                raise InputError(f"cannot write {path}: it is also an input")
        with _running(**{name: given.pop(name) for name in shared}):
            command(**given)

    run.__signature__ = own.replace(parameters=[*own.parameters.values(), *shared.values()])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | _running.__annotations__
    return run
