"""Programs written against release aba127d keep working, and its files keep giving the same answers."""

import json
import pkgutil
from pathlib import Path

import interface
import pytest
import released

import imkern

FOLDER = Path(__file__).parent / "format_1"
PINNED = json.loads((FOLDER / "release.json").read_text())


# These take every old call, though not by the same signature. test_research_kit and test_labelled_graphs make them.
WIDENED = {
    ("Graphs", "from_lists"): ["graphs", "*cyclic=None"],
    ("RankingSVM", "fit"): ["self", "X", "y=None", "*pairs=None"],
    ("RankingSVM", "score"): ["self", "X", "y=None", "*pairs=None"],
}


def accepts_every_old_call(old, new):
    new = [parameter.partition("=")[0] if parameter.partition("=")[0] in old else parameter for parameter in new]
    positional = [parameter for parameter in old if not parameter.startswith("*")]
    by_name = {parameter.lstrip("*") for parameter in new}
    added = by_name - {parameter.lstrip("*") for parameter in old}
    keeps_names = all(parameter.lstrip("*") in by_name for parameter in old)
    return new[: len(positional)] == positional and keeps_names and all("=" in parameter for parameter in added)


@pytest.mark.parametrize(
    "new", [["b=1", "a", "*c=2"], ["a", "*b=1", "*c=2"], ["a", "b=1", "*c=3"], ["a", "b=1"], ["a", "b=1", "*c=2", "*d"]]
)
def test_a_broken_signature_is_noticed(new):
    old = ["a", "b=1", "*c=2"]
    assert accepts_every_old_call(old, [*old, "*d=4"]) and not accepts_every_old_call(old, new)


@pytest.mark.parametrize("home", PINNED["python"])
def test_names_and_signatures(home):
    thing, pinned = pkgutil.resolve_name(home), PINNED["python"][home]
    assert all(pkgutil.resolve_name(path) is thing for path in pinned["paths"])
    members = interface.members(thing)
    for name, parameters in pinned["members"].items():
        assert hasattr(thing, name) or name in members
        parameters = WIDENED.get((thing.__name__, name), parameters)
        assert parameters is None or accepts_every_old_call(parameters, members[name]), name


@pytest.mark.parametrize("name", PINNED["commands"])
def test_commands_and_flags(name):
    old, new = PINNED["commands"][name], interface.command_interface()[name]
    if name == "demo":  # presets may improve
        old["flags"]["--preset"] = "'auto'"
    assert new["arguments"] == old["arguments"] and old["flags"].items() <= new["flags"].items()
    assert "required" not in [default for flag, default in new["flags"].items() if flag not in old["flags"]]


def test_columns_and_keys(tmp_path):
    found = released.outputs(tmp_path)
    for name, columns in PINNED["columns"].items():
        assert found["columns"][name][: len(columns)] == columns
    for name, keys in PINNED["keys"].items():
        assert set(keys) <= set(found["keys"][name])


def leaves(document):
    if isinstance(document, dict):
        return leaves([[key, value] for key, value in document.items()])
    return [leaf for item in document for leaf in leaves(item)] if isinstance(document, list) else [document]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.deep] * (name in released.DEEP_FILES)) for name in PINNED["answers"]]
)
def test_stored_files_answer_the_same_and_survive_saving(name, tmp_path):
    imkern.load(FOLDER / f"{name}.imkern").save(tmp_path / "again")
    for path in (FOLDER / f"{name}.imkern", tmp_path / "again"):
        found = released.answers(imkern.load(path), released.queries(FOLDER, name), name)
        assert leaves(found) == pytest.approx(leaves(PINNED["answers"][name]), abs=1e-3)
