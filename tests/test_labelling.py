"""The stored labels, and the server and exports round them. test_label_page.py drives the page."""

import csv
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from helpers import scene, scenes
from PIL import Image
from test_server import Client

import imkern
from imkern.io.label_changes import Change, ClassChange, LabelChange
from imkern.io.label_store import FILE_NAME, CannotKeep
from imkern.io.sorted_folders import SortedFolders
from imkern.web.labelling.exports import Exports
from imkern.web.labelling.session import Session
from imkern.web.labelling.views import list_pictures

PICTURES, LABELS = scenes(0, 4)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pool").mkdir()
    for index, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(tmp_path / "pool" / f"{index:02}.png")
    return tmp_path / "pool"


def opened(folder, described=False):
    session = Session(folder, "fast", None)
    if described:
        session.describing.run([])
    return session


def give(session, **positions):
    for name, some in positions.items():
        made = session.add_class(name).classes[0].id
        session.change(Change(labels=[LabelChange(session.files[i].id, made) for i in some]))


def labels_of(session):
    with session.snapshot() as now:
        return {session.files[i].name: now.decisions.classes[label] for i, label in now.labels.items()}


@contextmanager
def serving(folder, *words):
    line = [sys.executable, "-m", "imkern", "label", folder, "--no-browser", "--port", "0", "--preset", "fast", *words]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            yield Client(address), urlsplit(address).path
        finally:
            process.kill()


def post(client, path, content):
    return client(path, json.dumps(content), {"Content-Type": "application/json"})


def test_a_label_that_was_answered_survives_a_kill_and_is_private(folder):
    with serving(folder) as (client, root):
        made = post(client, f"{root}api/classes", {"name": "red"}).json["made"]
        first = client(f"{root}api/pictures?view=suggested").json["pictures"][0]
        assert client("/api/state").status in (401, 403, 404)
        assert client(f"{root}api/state", headers={"Origin": "http://example.com"}).status == 403
        assert client(f"{root}api/state", headers={"Host": "example.com"}).status in (400, 403, 421)
        assert client(f"{root}pictures/999/full").refuses(400, "no picture 999")
        assert Image.open(io.BytesIO(client(f"{root}pictures/{first['id']}/full").body)).size == (64, 64)
        assert post(client, f"{root}api/change", {"labels": [{"picture": first["id"], "label": made}]}).status == 200
    assert labels_of(opened(folder)) == {first["name"]: "red"}
    assert (folder / FILE_NAME).stat().st_mode & 0o077 == 0


def test_two_sessions_see_each_others_labels(folder):
    one, other = opened(folder), opened(folder)
    give(one, red=[0])
    give(other, blue=[8])
    assert labels_of(one) == labels_of(other) == {"00.png": "red", "08.png": "blue"}


def test_labels_follow_their_pictures(folder, tmp_path):
    give(opened(folder), red=[0, 1, 2], blue=[8, 9])
    (folder / "sub").mkdir()
    (folder / "00.png").rename(folder / "sub" / "moved.png")
    shutil.copy(folder / "01.png", folder / "copied.png")
    (folder / "01.png").unlink()
    for old, new in (("02", "swap"), ("08", "02"), ("swap", "08")):
        (folder / f"{old}.png").rename(folder / f"{new}.png")
    (folder / "09.png").rename(tmp_path / "away.png")
    expected = {"sub/moved.png": "red", "copied.png": "red", "08.png": "red", "02.png": "blue"}
    assert labels_of(opened(folder)) == expected
    (tmp_path / "away.png").rename(folder / "back.png")
    assert labels_of(opened(shutil.copytree(folder, tmp_path / "elsewhere"))) == expected | {"back.png": "blue"}


def test_a_read_only_folder_keeps_its_labels_elsewhere(folder, tmp_path, monkeypatch):
    give(opened(folder), red=[0])
    before = (folder / FILE_NAME).read_bytes()
    monkeypatch.setenv("IMKERN_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr("imkern.io.label_store._can_write", lambda file: False)  # root may write anywhere
    give(opened(folder), blue=[8])
    assert labels_of(session := opened(folder)) == {"00.png": "red", "08.png": "blue"}
    assert session.store.path.is_relative_to(tmp_path / "data") and (folder / FILE_NAME).read_bytes() == before


def test_every_change_can_be_undone(folder):
    session = opened(folder)
    give(session, red=[0, 1], blue=[8])
    before = labels_of(session)
    for change in (
        lambda: session.merge(1, 2),
        lambda: session.change(Change([ClassChange(1, None)])),
        lambda: session.change(Change([ClassChange(1, "crimson")])),
        lambda: session.change(Change(labels=[LabelChange(session.files[0].id, None, skipped=True)])),
    ):
        undo = change()
        assert labels_of(session) != before
        session.change(undo)
        assert labels_of(session) == before


def test_a_full_disk_keeps_nothing_of_a_change(folder):
    session = opened(folder)
    give(session, red=[0])
    session.store._connection.execute("PRAGMA max_page_count = 1")
    with pytest.raises(CannotKeep, match="full"):
        session.change(Change(labels=[LabelChange(session.files[1].id, 1)] * 500))
    assert labels_of(session) == {"00.png": "red"}


def test_a_store_of_version_1_opens_whole(folder):
    with sqlite3.connect(folder / FILE_NAME) as connection:
        connection.executescript((Path(__file__).parent / "labels_1.sql").read_text())
    session = opened(folder)
    assert labels_of(session) == {"00.png": "red", "08.png": "bleu é"}
    assert session.state()["n_skipped"] == 1 and session.state()["last_check"]["right"] == 1


@pytest.mark.parametrize("name", ["labels_1"])
def test_a_pinned_store_opens_whole_with_its_spot_checks(name, tmp_path):
    """Release 02b7020 wrote version 1, with one finished spot check and one under way."""
    pool = shutil.copytree(Path(__file__).parent / name, tmp_path / "pool")
    pinned = json.loads((pool / "answers.json").read_text("utf-8"))
    (pool / "answers.json").unlink()
    for _ in range(2):
        session = opened(pool)
        assert labels_of(session) == pinned["labels"]
        assert {key: session.state()[key] for key in pinned["state"]} == pinned["state"]


def test_a_damaged_or_newer_store_is_left_alone(folder):
    opened(folder).store.close()
    sqlite3.connect(folder / FILE_NAME).execute("PRAGMA user_version = 99")
    with pytest.raises(imkern.InputError, match="newer imkern"):
        opened(folder)
    (folder / FILE_NAME).write_text("no database, but long enough to be read" * 9)
    with pytest.raises(imkern.InputError, match="left as it is"):
        opened(folder)
    assert (folder / FILE_NAME).read_text().startswith("no database")


def test_first_labels_never_replace_a_decision(folder):
    give(opened(folder), mine=[0])
    (table := folder.parent / "first.csv").write_text("path,label\npool/00.png,red\npool/01.png,red\npool/02.png,\n")
    (session := opened(folder)).take_table_labels(table)
    assert labels_of(session) == {"00.png": "mine", "01.png": "red"}


def test_a_restart_describes_only_new_pictures(folder, cache_dir, monkeypatch, rng):
    (folder / "bad.png").write_text("no picture")
    give(session := opened(folder, described=True), red=[0, 1], green=[4, 5], blue=[8, 9])
    assert [session.files[i].name for i in session.errors] == ["bad.png"]
    with monkeypatch.context() as patch:
        patch.delattr("imkern.pipeline.extraction.describe")
        assert opened(folder, described=True).state()["classes"] == session.state()["classes"]
    Image.fromarray(scene(rng, "blue")).save(folder / "new.png")
    assert "new.png" in [one["name"] for one in list_pictures(opened(folder, described=True), "guessed", 9, 3, [])]


def test_a_spot_check_hides_its_guesses_and_counts_a_skip_as_wrong(folder):
    give(session := opened(folder, described=True), red=[0, 1], green=[4, 5], blue=[8, 9])
    session.start_check()
    sample = list_pictures(session, "check", 24, None, [])
    assert len(sample) == 6 and {one["guess"] for one in sample} == {None}
    assert list_pictures(session, "guessed", 24, 1, []) == []
    answers = [LabelChange(one["id"], 1 + int(one["name"][:2]) // 4) for one in sample[1:]]
    session.change(Change(labels=[*answers, LabelChange(sample[0]["id"], None, skipped=True)]))
    assert session.state()["last_check"]["right"] == 5


def test_the_table_says_who_decided(folder):
    give(session := opened(folder, described=True), red=[0, 1], green=[4, 5], blue=[8, 9])
    rows = list(csv.DictReader(io.StringIO(Exports(session).table().decode("utf-8-sig"))))
    assert [row["label"] for row in rows] == LABELS.tolist()
    assert [row["decided_by"] for row in rows] == ["user", "user", "model", "model"] * 3
    assert [bool(row["confidence"]) for row in rows] == [False, False, True, True] * 3


def files_in(root):
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in root.rglob("*") if file.is_file()}


@pytest.mark.parametrize("link", [False, True])
def test_sorting_overwrites_nothing_and_stays_in_its_folder(tmp_path, link):
    for name in ("a", "b", "out/cat"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "1.png").write_text(name)
    classes = ["cat", "Cat", "../x", "CON", "..", "_needs_review"]
    for _ in range(2):  # the second run finds its own files
        folders = SortedFolders(tmp_path / "out", classes, link=link)
        for label in classes:
            folders.add(tmp_path / "a" / "1.png", label, doubtful=False)
        folders.add(tmp_path / "b" / "1.png", "CON", doubtful=False)
        folders.add(tmp_path / "b" / "1.png", "Cat", doubtful=True)
    found = files_in(tmp_path / "out")
    assert found.pop("cat/1.png") == b"out/cat" and found.pop("_needs_review/Cat/1.png") == b"b"
    assert found.pop("_CON/1 (2).png") == b"b" and list(found.values()) == [b"a"] * 6
    assert len({name.casefold() for name in found}) == 6 and sorted(os.listdir(tmp_path)) == ["a", "b", "out"]


def test_predict_sorts_into_folders(run, model, folder, tmp_path):
    model.save("model")
    before = files_in(folder)
    rows = run("predict", "model", folder, "--sort-into", "sorted").rows
    wanted = {
        f"{'_needs_review/' * (row['needs_review'] == 'true')}{row['label']}/{Path(row['path']).name}" for row in rows
    }
    assert set(files_in(tmp_path / "sorted")) == wanted and files_in(folder) == before
    assert "would double" in run("predict", "model", folder, "--sort-into", folder / "in", status=2).err
