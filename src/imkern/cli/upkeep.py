"""The demo, and the cache."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import imkern
from imkern.cli import options as o
from imkern.cli.output import plain, print_evaluation, say

SHOTS = 8  # of the 20 pictures per class, so that most are left to test on


@o.computing
def demo(
    folder: Annotated[
        Path | None, Option("-o", "--output", help="The folder to write. By default imkern-demo.")
    ] = None,
    preset: o.Preset = "classic",
) -> None:
    """Make a small task, train, evaluate and explain. It needs no download."""
    import os
    import tempfile

    from imkern.cli.demo_pictures import write_demo
    from imkern.io import read_dataset
    from imkern.report import plot_explanation, write_report
    from imkern.report.figures import save_figure

    folder = folder or Path("imkern-demo" if os.access(".", os.W_OK) else tempfile.mkdtemp(prefix="imkern-demo-"))
    new = write_demo(folder)
    say(f"Made {folder / 'photos'}: five objects, moved, turned and partly hidden on clutter.")
    say("Training. The first run also compiles the kernels, which takes about half a minute.")
    found = read_dataset(folder / "photos")
    model = imkern.ImageClassifier(preset)
    model.fit(found.paths, found.labels).save(folder / "model.imkern")
    outcome = imkern.evaluate(model, found.paths, found.labels, shots=SHOTS, repeats=5, probe=False)
    print_evaluation(outcome.summary)
    write_report(outcome, folder / "report.html")
    save_figure(plot_explanation(model.explain(new[2])), folder / "explanation.png")
    print(plain(f"Open {folder / 'report.html'} and {folder / 'explanation.png'}."))


def cache(action: Annotated[Literal["show", "clear"], Argument(help="What to do.")] = "show") -> None:
    """Show or clear the disk cache. IMKERN_CACHE_DIR moves it, and IMKERN_CACHE_GB caps it."""
    from imkern.runtime.cache import Cache

    store = Cache()
    if action == "clear":
        store.shrink(0)
    sizes = [size for _, size, _ in store.entries()]
    print(plain(f"{store.folder}: {len(sizes)} entries, {sum(sizes) / 1e6:.1f} MB of at most {store.cap / 1e9:g} GB"))
