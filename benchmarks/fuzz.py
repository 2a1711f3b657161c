"""A coverage-guided search for an input on which a parser raises anything but an InputError. It needs atheris.

python benchmarks/fuzz.py table|archive|tu|kernel_name [SECONDS]
"""

import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

sys.path.append(str(Path(__file__).parents[1] / "tests"))
COMPILED = ["imkern.kernels", "imkern.features", "imkern.runtime.lanes"]  # Numba cannot read instrumented code


def main(name: str, seconds: str = "600") -> None:
    with atheris.instrument_imports(include=["imkern"], exclude=COMPILED):
        import parsers

        import imkern.models
    parser = getattr(parsers, name)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(parsers.SEEDS[parser]):
            Path(corpus, str(number)).write_bytes(seed)

        def attempt(data: bytes) -> None:
            with suppress(imkern.InputError), imkern.config(memory_gb=1, cache=False):
                parser(data, Path(folder))

        limits = f"-max_total_time={seconds}", "-timeout=60", "-rss_limit_mb=2500"
        # Without these two, the long seeds are dropped for short ones that reach the same lines.
        atheris.Setup([name, corpus, *limits, "-keep_seed=1", "-len_control=0"], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
