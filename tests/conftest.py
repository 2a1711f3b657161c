import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest

DATA = Path(os.environ.get("IMKERN_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["IMKERN_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cache_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("IMKERN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "imkern-entries"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the real data sets: set IMKERN_DATA")
    return DATA


@pytest.fixture(scope="session")
def yardstick():
    spec = importlib.util.spec_from_file_location(
        "yardstick", Path(__file__).parents[1] / "benchmarks" / "yardstick.py"
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
