"""Each parser as a function of bytes, with inputs to start from. Any input must give a result or an InputError.

test_parsers.py tries seeded mutations, and `benchmarks/fuzz.py` a coverage-guided search.
"""

import io
import json
import zipfile
from pathlib import Path

import imkern
from imkern.io import find_pictures, read_dataset, read_tu
from imkern.pipeline.chosen_terms import chosen_terms

MODEL = Path(__file__).parent / "format_1" / "columns.imkern"
TU_PARTS = ("A", "graph_indicator", "graph_labels", "node_labels", "node_attributes", "edge_labels", "edge_attributes")


def table(data, folder):
    (file := folder / "t.csv").write_bytes(data[1:])
    way = data[0] % 4 if data else 0
    find_pictures(file) if way == 3 else read_dataset(file, numeric=way == 1, columns=["age"] * (way == 2))


def _members():
    with zipfile.ZipFile(MODEL) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


MEMBERS = _members()


def archive(data, folder):
    """Bytes that are no zip replace one member of a sound model, since checksums would stop them otherwise."""
    if data and not data.startswith(b"PK"):
        replaced = list(MEMBERS)[data[0] % len(MEMBERS)]
        with zipfile.ZipFile(file := io.BytesIO(), "w") as model:
            for name, content in (MEMBERS | {replaced: data[1:]}).items():
                model.writestr(name, content)
        data = file.getvalue()
    (folder / "m").write_bytes(data)
    imkern.load(folder / "m")


def tu(data, folder):
    for file in folder.glob("X_*"):
        file.unlink()
    for part, content in zip(TU_PARTS, data.split(b"|")):
        (folder / f"X_{part}.txt").write_bytes(content)
    read_tu(folder)


def kernel_name(data, folder):
    chosen_terms([data[1:].decode("utf-8", "surrogateescape")], deep=data[:1] == b"d")


SEEDS = {
    table: [
        b'0path,label,group\na.jpg,x,1\n"b, c.jpg",y,\n',
        b"1title\n\nimage_id;target;age\r\na;1,5;1.200,5\r\nb;-2e3;\r\n",
        b"2id\tcat\tdog\tage\na\t1\t0\t3\nb\t0\t1\t4.5\n",
        b'0choice,id,image\n"{""choices"": [""a""]}",1,/data/upload/1/0123abcd-a\nb,2,/data/local-files/?d=%20\n',
        b"3file\n'=a\\udce9.png\n",
    ],
    archive: [
        MODEL.read_bytes(),
        b"\0" + json.dumps(json.loads(MEMBERS["imkern.json"]), separators=",:").encode(),
        *(bytes([k]) + content for k, content in enumerate(MEMBERS.values()) if len(content) < 20_000),
    ],
    tu: [
        b"1, 2\n2, 1\n3, 4\n|1\n1\n2\n2\n|0\n1\n|5\n6\n5\n5\n|0.5, 1\n1, 2\n3, 4\n1e3, 0\n|1\n1\na\n|1\n1\n2\n",
        b"|1\n2\n",
    ],
    kernel_name: [
        b"cwalk:depth=4,mu=0.2,balanced=no,gap=1e-2,tottering=false",
        b"dmatching:sigma=2,n_pairs=null,local=linear",
        b"ctreewalk:arity=2,lam=1,vertex_kernel=exact",
        b"dprincipal-angles:rank=2",
        b"chistogram:mu=0",
    ],
}
