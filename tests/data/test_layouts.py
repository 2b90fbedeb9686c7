"""The same gallery, stored as different tools and scripts store it, is read as the same data."""

import base64
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from osnnd.data import Shape
from osnnd.errors import Refused
from tests.data.gallery import (
    CODES,
    COLUMNS,
    DIM,
    FILES,
    NAMES,
    OF,
    ROWS,
    X,
    Y,
    assert_holds,
    cells,
    jsonl,
    lines,
    npy,
    npz,
    parquet,
    saved,
)

SINGLES = ROWS[:4]
FRAME = pd.DataFrame(X).assign(label=Y)
BOX = {"x": 3, "y": 5, "w": 40, "h": 41}


def in_cells(write, header="label,confidence,embedding"):
    quoted = ('"' + write(x).replace('"', '""') + '"' for x in X)
    return lines(header, (cells(Y[i], 0.7 + i / 100, cell) for i, cell in enumerate(quoted)))


def b64(array):
    return base64.b64encode(array.tobytes()).decode()


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return saved(write)


def response(i, x):
    body = {"data": [{"index": 0, "embedding": x}], "usage": {"total_tokens": 5 + i % 7}}
    return {"status_code": 200, "body": body}


JSON = {
    "name to vectors": OF,
    "name to records": {n: [{"file": "a.jpg", "vec": x} for x in xs] for n, xs in OF.items()},
    "name to a record": {n: {"count": 6, "encodings": xs} for n, xs in OF.items()},
    "name to file to vector": {n: {f"{i}.jpg": x for i, x in enumerate(OF[n])} for n in OF},
    "name to vectors with an axis": {n: [[x] for x in xs] for n, xs in OF.items()},
    "name to column vectors": {n: [[[v] for v in x] for x in xs] for n, xs in OF.items()},
    "names beside a version": {"version": 1, **OF},
    "names in a wrapper": {"model": "m", "dim": DIM, "people": OF},
    "names in one key": {"embeddings": OF},
    "file to record": {f: {"person": n, "v": x} for f, (n, x) in zip(FILES, ROWS, strict=True)},
    "descriptors": [{"label": n, "descriptors": xs} for n, xs in OF.items()],
    "typed arrays": [
        {"_label": n, "_descriptors": [dict(enumerate(x)) for x in xs]} for n, xs in OF.items()
    ],
    "a typed array each": [{"name": n, "descriptor": dict(enumerate(x))} for n, x in ROWS],
    "files beside descriptors": [
        {"name": n, "files": FILES[:6], "faces": xs} for n, xs in OF.items()
    ],
    "parallel lists": {"encodings": X.tolist(), "names": Y},
    "parallel lists and more": {"model": "m", "X": X.tolist(), "y": Y, "scores": [0.5] * 24},
    "a vector store's dump": {
        "ids": FILES,
        "embeddings": X.tolist(),
        "metadatas": [{"label": n} for n in Y],
        "uris": None,
        "included": ["embeddings", "metadatas"],
    },
    "points in a result": {
        "status": "ok",
        "time": 0.1,
        "result": {"points": [{"id": 7, "payload": {"person": n}, "vector": x} for n, x in ROWS]},
    },
    "points beside a null": {"points": [{"name": n, "v": x} for n, x in ROWS], "next": None},
    "ids to records": {
        f"v{i}": {"id": f"v{i}", "person": n, "v": x} for i, (n, x) in enumerate(ROWS)
    },
    "pairs": [list(row) for row in ROWS],
    "rows of cells": [[*x, n] for n, x in ROWS],
    "records of scalars in a wrapper": {"rows": json.loads(FRAME.to_json(orient="records"))},
    "a list for each column": FRAME.to_dict("list"),
    **{
        f"pandas by {o}": json.loads(FRAME.to_json(orient=o)) for o in ("columns", "split", "index")
    },
}
RECORDS = {
    "a deep vector": [{"label": n, "response": response(i, x)} for i, (n, x) in enumerate(ROWS)],
    "a name a line": [{n: x} for n, x in ROWS],
    "a box and landmarks": [
        {"name": n, "area": BOX, "box": [1.5, 2, 3, 4], "marks": [[1, 2], [3, 4]], "v": x}
        for n, x in ROWS
    ],
    "a flat box": [{"name": n, **BOX, "embedding": x} for n, x in ROWS],
    "token ids": [{"label": n, "ids": [*range(20)], "out": x} for n, x in ROWS],
    "faces of a photo": [{"who": n, "faces": [{"area": BOX, "embedding": x}]} for n, x in ROWS],
    "a file and the embedder": [
        {"file": f, "model": "m", "who": n, "v": x} for f, (n, x) in zip(FILES, ROWS, strict=True)
    ],
    "landmarks beside features": [
        {"label": n, "marks": [[1.5, 2], [3, 4]], **dict(zip(COLUMNS, x, strict=True))}
        for n, x in ROWS
    ],
    "a vector as text": [{"label": n, "score": 0.5, "v": json.dumps(x)} for n, x in ROWS],
    **{
        f"base64 of {dtype}": [
            {"label": n, "tokens": 5, "v": b64(np.array(x, dtype))} for n, x in ROWS
        ]
        for dtype in ("float16", "float32", "float64")
    },
}
CELLS = {
    "a list of an array": lambda x: str([x]),
    "numpy scalars": lambda x: str([f"np.float32({v})" for v in x]).replace("'", ""),
    "a tuple": lambda x: str(tuple(x.tolist())),
    "a tensor on a device": lambda x: f"tensor({[x.tolist()]}, device='cuda:0', grad_fn=<Div0>)",
    "a tensor with its shape": lambda x: f"tf.Tensor({x}, shape=(16,), dtype=float32)",
    "a record": lambda x: str([{"embedding": x.tolist(), "area": BOX, "eye": (1, 2)}]),
    "R's vector": lambda x: f"c({cells(*x, between=', ')})",
    "a last comma": lambda x: cells(*x) + ",",
    "a last comma in brackets": lambda x: f"[{cells(*x, between=', ')}, ]",
    "bars": lambda x: cells(*x, between="|"),
    "decimal commas": lambda x: cells(*x, between=" ").replace(".", ","),
    "decimal commas and semicolons": lambda x: f"[{cells(*x, between='; ')}]".replace(".", ","),
    "base64": b64,
    "hex": lambda x: "\\x" + x.tobytes().hex(),
    "Python's bytes": lambda x: str(x.tobytes()),
}
TEXT = {
    "a repeated header of numbers": FRAME[:12].to_csv(index=False) + FRAME[12:].to_csv(index=False),
    "repeated marks, titles and names": "".join(
        "\ufeffExport\n" + part.set_axis([*COLUMNS, "who"], axis=1).to_csv(sep=";")
        for part in (FRAME[:9], FRAME[9:])
    ),
    "joined files with marks": lines("\ufeff" + cells(n, *x) for n, x in ROWS),
    "names padded with NULs": lines(cells(n.ljust(12, "\0"), *x) for n, x in ROWS),
    "an unquoted list": lines(f"{n},{x}" for n, x in ROWS),
    "an unquoted array of several lines": lines(
        "name,v,score", (f"{n},{x},0.5" for n, x in zip(Y, X, strict=True))
    ),
    "an unquoted list first": lines(f"{x},{n}" for n, x in ROWS),
    "a name, a colon and a list": lines(f"{n}: {x}" for n, x in ROWS),
    "a name and numbers": lines(cells(n, *x, between=" ") for n, x in ROWS),
    "a name and numbers with commas": lines(f"{n} {cells(*x)}" for n, x in ROWS),
    "a Kaldi archive": lines(f"{n}  [ {cells(*x, between=' ')} ]" for n, x in ROWS),
    "word2vec": lines("24 16", (cells(n, *x, "", between=" ") for n, x in ROWS)),
    "base64 without a header": lines(f"{n},{b64(x)}" for n, x in zip(Y, X, strict=True)),
    "a confidence beside numbered columns": lines(
        cells("name", "confidence", *BOX, *COLUMNS),
        (cells(n, x[0] + 1, *BOX.values(), *x) for n, x in ROWS),
    ),
    "an age beside columns of an embedding": lines(
        cells("age", *(f"emb_{i}" for i in range(DIM)), "who"), (cells(31, *x, n) for n, x in ROWS)
    ),
    "a box as a list beside columns": lines(
        cells("who", "box", *COLUMNS), (cells(n, '"[1, 2, 3, 4]"', *x) for n, x in ROWS)
    ),
    "an empty column of notes": lines(
        cells("who", *COLUMNS, "notes"), (cells(n, *x, "") for n, x in ROWS)
    ),
    "JSON Lines under a comment": "// exported\n" + jsonl({"label": n, "v": x} for n, x in ROWS),
    "JSON under a title": "Gallery, 2024\n\n" + json.dumps(OF, indent=1),
    "indented objects in a row": lines(json.dumps({"y": n, "v": x}, indent=1) for n, x in ROWS),
    "JSON Lines with commas": lines(json.dumps({"y": n, "v": x}) + "," for n, x in ROWS),
}
CLASS_LABEL = {"info": {"features": {"intent": {"_type": "ClassLabel", "names": NAMES}}}}
RECORD_TYPE = [("name", "U12"), ("v", "f4", DIM)]
BINARY = {
    "unnamed arrays": npz(X, Y),
    "unnamed arrays, labels first": npz(Y, X),
    "arrays of other names": npz(faces=X, people=Y, files=FILES, boxes=X[:, :4]),
    "an array a class": npz(**OF),
    "an array a class, with axes": npz(**{n: np.array(xs)[:, None] for n, xs in OF.items()}),
    "axes of one": npz(X=X[:, :, None, None], y=np.array(Y)[:, None]),
    "an array of records": npy(np.array(list(zip(Y, X, strict=True)), RECORD_TYPE)),
    "a zip of a folder": zipped({f"all/{n}/{i}.npy": npy(x) for i, (n, x) in enumerate(ROWS)}),
    "bytes": parquet({"label": Y, "quality": X[:, 0], "blob": [x.tobytes() for x in X]}),
    "class names in the schema": parquet(
        {"text": Y[::-1], "v": list(X), "intent": CODES}, huggingface=CLASS_LABEL
    ),
    "a named index": FRAME.rename(columns=str)
    .set_index(pd.Index(np.arange(24) * 37 % 101 + 500, name="photo"))
    .to_parquet(),
    "labels as the index": FRAME.rename(columns=str).set_index("label").to_parquet(),
    "a struct": parquet({"meta": [{"label": n} for n in Y], "out": [{"v": x} for _, x in ROWS]}),
    "a list of vectors": parquet({"name": NAMES, "faces": list(OF.values())}),
    "a list of structs": parquet({"y": Y, "faces": [[{"box": BOX, "v": x}] for _, x in ROWS]}),
    "times in nanoseconds and views": parquet(
        {
            "seen": pa.array(10**18 + 1 + np.arange(24), pa.timestamp("ns", "Europe/Oslo")),
            "who": pa.array(Y, pa.string_view()),
            "v": list(X),
        }
    ),
}
LAYOUTS = {
    **{name: json.dumps(value) for name, value in JSON.items()},
    **{f"{name}, indented": json.dumps(value, indent=2) for name, value in JSON.items()},
    **{name: jsonl(records) for name, records in RECORDS.items()},
    **{f"{name}, as an array": json.dumps(records) for name, records in RECORDS.items()},
    **{f"a cell with {name}": in_cells(write) for name, write in CELLS.items()},
    **TEXT,
    **BINARY,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_gallery(load, layout):
    assert_holds(load(LAYOUTS[layout]))


@pytest.mark.parametrize("layout", [*TEXT, *RECORDS])
def test_a_layout_gives_the_gallery_in_pieces_too(load, small_chunks, layout):
    assert_holds(load(LAYOUTS[layout].replace("\n", "\r\n")))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_vectors_to_a_model(load, layout):
    vectors = load(LAYOUTS[layout], needs_labels=False, shape=Shape(DIM)).vectors

    assert np.allclose(np.sort(vectors, axis=0), np.sort(X, axis=0), atol=6e-4)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_rows_of_one_class(load, layout):
    dataset = load(LAYOUTS[layout], needs_labels=False, only_class="Bo", shape=Shape(DIM))

    assert_holds(dataset, [row for row in ROWS if row[0] == "Bo"])


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(dict(SINGLES)),
        json.dumps({n: {"embedding": x, "added": f"2024-01-0{len(n)}"} for n, x in SINGLES}),
        npz(**dict(SINGLES)),
        pd.DataFrame(dict(SINGLES)).T.to_csv(),
        pd.Series(dict(SINGLES)).to_csv(),
        json.dumps({n: cells(*x) for n, x in SINGLES}),
    ],
    ids=["json", "json records", "npz", "an index of names", "a Series", "json of text"],
)
def test_a_class_may_have_one_vector(load, content):
    assert_holds(load(content), SINGLES)


@pytest.mark.parametrize("words", [['"', ",", "#", "nan"], ["7", "label", "data", "x"]])
@pytest.mark.parametrize(
    "write", [json.dumps, lambda d: lines(cells(w, *d[w], between=" ") for w in d)]
)
def test_any_word_may_be_a_name(load, words, write):
    rows = list(zip(words, X[:4].tolist(), strict=True))

    assert_holds(load(write(dict(rows))), rows)


ZEROS = np.where(np.arange(24)[:, None] % 11 == 4, 0, X)
UNCLEAR = {
    "zeros": (npz(X=ZEROS, y=Y), "Row 4.*all zeros.*--keep-zeros.*2 of 24.*--skip-incomplete"),
    "a class without vectors": (json.dumps({**OF, "Eve": []}), "'Eve'.*missing"),
    "no face": (in_cells(lambda x: "[]" if x[0] == X[2, 0] else str([x])), "Line.*missing"),
    "a name twice": (json.dumps(OF)[:-1] + ', "Bo": []}', "'Bo' twice"),
    "a name too few": (json.dumps({"names": Y[1:], "encodings": X.tolist()}), "23 items.*24"),
    "two embeddings": (jsonl({"y": n, "face": x, "voice": x} for n, x in ROWS), "--vectors"),
    "two nested embeddings": (
        jsonl({"y": n, "vectors": {"face": x, "voice": x}} for n, x in ROWS),
        "--vectors",
    ),
    "two faces in a cell": (in_cells(lambda x: str([x, x])), "several vectors"),
    "a shortened array": (in_cells(lambda x: str([np.tile(x, 99)])), "cut short"),
    "pickled cells": (
        parquet({"y": Y, "score": X[:, 0], "blob": [x.dumps() for x in X]}),
        "'blob'.*bytes",
    ),
    "paths to the vectors": (in_cells(lambda x: f"{x[0]}.npy"), "'embedding'.*as vectors"),
    "an unknown notation": (in_cells(lambda x: cells(*x, between="~"), "y,p,q"), "'q'.*as vectors"),
    "no labels": (lines(cells(*x) for x in X), "no label column.*--labels"),
    "an empty last column": (lines(cells(*x, "") for x in X), "no label column"),
    "an empty last column with a name": (
        lines(cells(*COLUMNS, "who"), (cells(*(99 * x).astype(int), "") for x in X)),
        "'who' is empty",
    ),
    "only counts of tokens": (jsonl(response(i, x) for i, (_, x) in enumerate(ROWS)), "no label"),
    "a number of a person, or a sex": (
        jsonl({"person_id": i % 4, "sex": "fm"[i % 2], "v": x} for i, (_, x) in enumerate(ROWS)),
        "'sex'.*'person_id'.*--label",
    ),
    "a reply without labels": (json.dumps({"model": "m", "n": 8, "data": X.tolist()}), "no label"),
    "only names of files": (parquet({"file": FILES, "v": list(X)}), "no label.*--labels"),
    "a person or a camera": (
        jsonl({"who": n, "camera": "ab"[i % 2], "v": x} for i, (n, x) in enumerate(ROWS)),
        "--label",
    ),
    "a label that changes late": (
        jsonl({"kind": "ab"[i > 6000], "side": "lr"[i % 2], "v": [0.5, i]} for i in range(6100)),
        "'kind'.*--label",
    ),
    "training and test arrays": (npz(X, Y, X[:5], Y[:5]), "arr_2.*--vectors"),
    "a longer line": (
        lines((cells("a", *x, between=" ") for x in np.tile(X, (9, 1))), "b " + "0.5 " * 17),
        "Line 217",
    ),
    "Python's dict": (str(OF), "not JSON.*double quotes"),
    "JSON that is cut short": (json.dumps(OF, indent=1)[:-9], "not JSON"),
    "a pointer to the data": (
        "version https://git-lfs.github.com/spec/v1\nsize 5\n",
        "git lfs pull",
    ),
    "a download that failed": ("<!DOCTYPE html>\n<p>404</p>", "web page"),
    "PyTorch's file": (zipped({"m/data.pkl": b"", "m/version": b"3"}), "PyTorch"),
}


@pytest.mark.parametrize("case", UNCLEAR)
def test_what_is_unclear_or_broken_is_refused_with_its_cause(load, case):
    content, cause = UNCLEAR[case]

    with pytest.raises(Refused, match=cause):
        load(content)


@pytest.mark.parametrize(
    ("case", "options", "count"),
    [
        ("zeros", {"skip_incomplete": True}, 22),
        ("zeros", {"keep_zeros": True}, 24),
        ("zeros", {"shape": Shape(DIM)}, 24),
        ("no face", {"skip_incomplete": True}, 23),
        ("two nested embeddings", {"vector_column": "vectors.voice"}, 24),
        ("training and test arrays", {"vector_column": "arr_2", "label": "arr_3"}, 5),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(load, case, options, count):
    assert load(UNCLEAR[case][0], **options).vectors.shape == (count, DIM)


@pytest.mark.parametrize("form", ["%.18e", "%16.7e", "%f"])
def test_what_savetxt_writes_has_no_names(load, form):
    content = saved(lambda file: np.savetxt(file, np.c_[X, CODES], form))

    assert_holds(load(content), list(zip(map(str, CODES), X.tolist(), strict=True)))
    assert (
        load(saved(lambda f: np.savetxt(f, X, form)), needs_labels=False).vectors.shape == X.shape
    )


@pytest.mark.parametrize(
    "content",
    [
        lines(map(str, X[0])),
        pd.Series(X[0]).to_csv(),
        json.dumps({"object": "list", "model": "m", "data": [{"embedding": X[0].tolist()}]}),
        json.dumps({"predictions": [{"out": {"stats": {"n": 4}, "values": X[0].tolist()}}]}),
    ],
    ids=["a column", "a Series", "a reply", "a deep reply"],
)
def test_a_lone_vector_is_a_row_of_any_class(load, content):
    dataset = load(content, needs_labels=False, only_class="Bo", shape=Shape(DIM))

    assert np.allclose(dataset.vectors, X[:1])


def test_a_row_of_zeros_is_a_sample_among_counts(load):
    assert len(load(npz(X=np.round(9 * ZEROS), y=Y)).vectors) == 24


def test_bytes_of_whole_numbers_are_read_once_their_type_is_named(load):
    wide = np.tile(99 * X, 8).astype(np.int8)
    content = parquet({"y": Y, "blob": [x.tobytes() for x in wide]})

    with pytest.raises(Refused, match="--dtype"):
        load(content)
    assert np.array_equal(load(vector_column="blob", dtype="int8").vectors, wide)


@pytest.mark.parametrize(("written", "known"), [("1.0", "1"), ("1", "1.0")])
def test_a_whole_number_means_the_class_that_the_model_has(load, written, known):
    content = f"x,label\n5,{written}\n6,2.0\n"

    assert load(content, shape=Shape(1, classes={known})).labels == [known, "2.0"]
    assert load(shape=Shape(1, classes={"1", "1.0"})).labels == [written, "2.0"]


def test_one_line_says_what_was_taken_and_left_out(load):
    notes = load(LAYOUTS["base64 of float32"]).notes

    assert notes == [
        "Took column 'label' as the label and column 'v' (16 float32 numbers a row) as the "
        "features; left out column 'tokens'. To choose otherwise, give --label."
    ]


def test_classes_that_differ_only_in_case_get_a_warning(load):
    assert "'Bo' and 'bo'" in load("1,Bo\n2,bo\n3,a\n4,A\n").notes[-1]
