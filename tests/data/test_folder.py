"""A folder with a file or a subfolder for each class."""

import json
from urllib.parse import quote

import pandas as pd
import pytest

from osnnd.data import Shape, folder
from osnnd.errors import Refused
from tests.data.gallery import DIM, OF, ROWS, X, Y, assert_holds, cells, lines, npy, npz, parquet

BY_CLASS = {f"{name}.npy": npy(rows) for name, rows in OF.items()}
NUMBERED = {f"{name}_{i}.npy": npy(x) for i, (name, x) in enumerate(ROWS)}
FRAME = pd.DataFrame(X).rename(columns=str).assign(label=Y)


def each(pattern, write=npy):
    return {pattern.format(name=name, i=i): write(x) for i, (name, x) in enumerate(ROWS)}


@pytest.fixture
def from_files(path, load):
    def write_and_read(files, **options):
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(**options)

    return write_and_read


FOLDERS = {
    "a file a class": BY_CLASS,
    "a folder a class": each("{name}/{i}.npy"),
    "all in one more folder": each("faces/{name}/{i}.npy", lambda x: npy([x])),
    "pictures, notes and hidden files": each("{name}/{i}.npy")
    | {"Bo/1.jpg": b"\xff\xd8", "README.txt": "Faces", "meta.json": '{"dim": 16}'}
    | {".DS_Store": b"\0", "Bo/._1.npy": b"\0"},
    "columns of text": each("{name}/{i}.txt", lambda x: lines(map(str, x))),
    "JSON": each("{name}/{i}.json", json.dumps),
    "JSON records": each("{name}/{i}.json", lambda x: json.dumps({"model": "m", "embedding": x})),
    "tables": {f"{name}.csv": lines(cells(*x) for x in rows) for name, rows in OF.items()},
    "partitions": {f"who={quote(n)}/0.parquet": parquet({"v": xs}) for n, xs in OF.items()},
    "archives": {f"{name}.npz": npz(rows) for name, rows in OF.items()},
    "parts of one table": {f"part-{i}.parquet": FRAME[i::2].to_parquet() for i in range(2)},
}


@pytest.mark.parametrize("layout", FOLDERS)
def test_a_folder_gives_the_gallery(from_files, layout):
    assert_holds(from_files(FOLDERS[layout]))


@pytest.mark.parametrize(
    ("files", "label"),
    [
        (NUMBERED, "prefix"),
        (each("{name}/video{i}/1.npy"), "folder"),
        (each("day{i}/{name}/1.npy"), "parent"),
    ],
)
def test_an_unclear_path_is_refused_until_its_part_is_named(from_files, files, label):
    with pytest.raises(Refused, match=f"--label {label}"):
        from_files(files)
    assert_holds(from_files(files, label=label))


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (BY_CLASS | {"Eve.npy": npy(X[:, :8])}, "'Eve' has 8 features"),
        (BY_CLASS | {"Eve.npy": npy(X)[:-9]}, r"Eve\.npy.*damaged"),
        (BY_CLASS | {"Eve.npy": npy(0 * X[0])}, "all zeros"),
        ({"emb_0.npy": npy(X), "emb_1.npy": npy(X)}, "parts of one array"),
        ({"Bo/1.jpg": b"\xff\xd8"}, "does not embed"),
        ({"embeddings.npy": npy(X), "labels.txt": lines(Y)}, r"--labels .*labels\.txt"),
    ],
)
def test_a_bad_folder_is_refused_with_its_cause(from_files, files, said):
    with pytest.raises(Refused, match=said):
        from_files(files)


def test_labels_are_matched_to_the_files_by_name_and_never_by_order(from_files, path):
    files = each("img{i}.npy")
    keyed = lines(f"img{i}.jpg,{name}" for i, name in enumerate(Y))

    assert_holds(from_files(files | {"who.csv": keyed}, label_file=path / "who.csv"))
    with pytest.raises(Refused, match="no order"):
        from_files({"who.csv": lines(Y)}, label_file=path / "who.csv")


@pytest.mark.parametrize(("files", "count"), [(BY_CLASS, 6), (each("img{i}.npy"), 24)])
def test_enrolment_takes_the_files_of_its_class_or_merely_numbered_ones(from_files, files, count):
    dataset = from_files(files, needs_labels=False, only_class="Bo", shape=Shape(DIM))

    assert len(dataset.vectors) == count


def test_too_many_files_are_refused(from_files, monkeypatch):
    monkeypatch.setattr(folder, "MAX_FILES", 3)

    with pytest.raises(Refused, match="limit of 3 files"):
        from_files(BY_CLASS)
