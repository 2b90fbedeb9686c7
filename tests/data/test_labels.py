"""Labels in a file of their own."""

import json

import numpy as np
import pandas as pd
import pytest

from osnnd.errors import Refused
from tests.data.gallery import (
    CODES,
    FILES,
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

FRAME = pd.DataFrame({"file": FILES, "person": Y})
PAIRS = list(zip(FILES, Y, strict=True))
SHUFFLED = [i * 7 % 24 for i in range(24)]
UTTERANCES = [f"utt{i:02}" for i in range(24)]


@pytest.fixture
def with_labels(path, load):
    def write_and_read(labels, data=None, **options):
        file = path.with_name("labels")
        file.write_bytes(labels if isinstance(labels, bytes) else labels.encode())
        return load(data or npy(X), label_file=file, **options)

    return write_and_read


IN_ORDER = {
    "lines": lines(Y),
    "a usual header": lines("Speaker", Y),
    "any header": lines("gast", Y),
    "the header of a Series": pd.Series(Y).to_csv(index=False),
    "a Series with its index": pd.Series(Y).to_csv(),
    "a title and a header": lines("Exported on Monday", "", "label", Y),
    "a comment": lines("# who is who", Y),
    "a repeated header": lines("label", Y[:12], "label", Y[12:]),
    "a comma after each": lines(f"{name}," for name in Y),
    "one line": cells(*Y),
    "a table": FRAME.to_csv(),
    "a table with a title": "Gallery\n" + FRAME.to_csv(index=False, sep=";"),
    "a table twice": FRAME[:9].to_csv(index=False) + FRAME[9:].to_csv(index=False),
    "a table of unusual names": FRAME.set_axis(["Clip", "Gast"], axis=1).to_csv(sep="\t"),
    "no header": lines(cells(*pair) for pair in PAIRS),
    "a space after the comma": lines(cells(*pair, between=", ") for pair in PAIRS),
    "a key and a name with spaces": lines(cells(*pair, between=" ") for pair in PAIRS),
    "a number and a name": lines(cells(code, name) for code, name in zip(CODES, Y, strict=True)),
    "a JSON list": json.dumps(Y),
    "an indented JSON list": json.dumps(Y, indent=1),
    "a JSON list under a key": json.dumps({"labels": Y}),
    "a JSON object": json.dumps(dict(PAIRS)),
    "JSON records": FRAME.to_json(orient="records"),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "Parquet": FRAME.to_parquet(),
    "xlsx": saved(FRAME.to_excel),
    "npz": npz(files=FILES, labels=Y),
}


@pytest.mark.parametrize("form", IN_ORDER)
def test_any_table_with_a_row_for_each_vector_gives_the_labels(with_labels, form):
    assert with_labels(IN_ORDER[form]).labels == Y


@pytest.mark.parametrize(
    "names",
    [
        ["Lind, Ana", "Ek, Bo", "Ek, Zoé", "Lind, Dag"],
        ["Ana Lind", "Bo Lind", "Zoé Ek", "Dag Ek"],
        ["person", "car", "y", "target"],
        ["class 1", "class 2", "class 3", "class 4"],
        ["#1", "# 2", "NA", "007"],
    ],
)
def test_a_line_that_only_looks_like_a_row_or_a_header_is_a_label(with_labels, names):
    labels = [names[code] for code in CODES]

    assert with_labels(lines(labels)).labels == labels


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        (
            lines(f"{u} [ {cells(*x, between=' ')} ]" for u, x in zip(UTTERANCES, X, strict=True)),
            lines("utt99 Eve", sorted(map(" ".join, zip(UTTERANCES, Y, strict=True)))[::-1]),
        ),
        (
            jsonl({"custom_id": f, "v": x} for f, (_, x) in zip(FILES, ROWS, strict=True)),
            FRAME[::-1].to_csv(index=False),
        ),
        (json.dumps(dict(zip(FILES, X.tolist(), strict=True))), json.dumps(dict(sorted(PAIRS)))),
        (npz(X=X, paths=[f"photos/{file}" for file in FILES]), FRAME[::-1].to_parquet()),
        (npz(X=X, paths=[f"C:\\all\\{f.upper()}" for f in FILES]), FRAME[::-1].to_csv(index=False)),
        (npz(X=X, ids=np.arange(24) + 500), lines("id,y", (f"{500 + i},{Y[i]}" for i in SHUFFLED))),
        (npy(X), json.dumps({str(i): Y[i] for i in SHUFFLED})),
        (
            parquet({"id": np.arange(24), "v": list(X)}),
            pd.DataFrame({"id": np.arange(24), "y": Y})[::-1].to_csv(index=False),
        ),
    ],
    ids=["Kaldi", "a batch", "JSON", "paths", "Windows", "an array of ids", "places", "numbers"],
)
def test_rows_are_paired_by_a_key_that_both_files_have(with_labels, data, labels):
    assert_holds(with_labels(labels, data))


def test_a_vector_whose_key_has_no_label_is_refused(with_labels):
    with pytest.raises(Refused, match=r"no row for 'img0\.jpg'"):
        with_labels(FRAME[1:].to_csv(), npz(X=X, files=FILES))


@pytest.mark.parametrize("header", ["label", "Name", "speaker", "gast", "0"])
def test_a_header_does_not_make_up_for_a_missing_label(with_labels, header):
    content = lines(header, Y[:-1])

    with pytest.raises(Refused, match=r"23 labels.*--no-label-header"):
        with_labels(content)
    assert with_labels(content, label_header=False).labels == [header, *Y[:-1]]


@pytest.mark.parametrize("names", [["file", "person"], ["Clip", "Gast"]])
def test_nor_does_the_header_of_a_table(with_labels, names):
    with pytest.raises(Refused, match="23 labels"):
        with_labels(FRAME[:-1].set_axis(names, axis=1).to_csv(index=False, sep="\t"))


@pytest.mark.parametrize(
    ("data", "labels", "said"),
    [
        (npy(X), FRAME.set_axis(SHUFFLED).to_csv(), "numbered out of order"),
        (
            jsonl(
                {"custom_id": f"r-{i}", "v": x} for i, x in zip(SHUFFLED, X.tolist(), strict=True)
            ),
            lines(Y),
            "out of order in the vectors' column 'custom_id'",
        ),
        (
            npz(X=X, files=[f"b{file}" for file in FILES]),
            FRAME.to_csv(),
            "not those of the vectors",
        ),
    ],
    ids=["an index", "a batch", "other files"],
)
def test_rows_that_may_be_in_two_orders_are_paired_only_when_told(with_labels, data, labels, said):
    with pytest.raises(Refused, match=f"{said}.*--in-order"):
        with_labels(labels, data)
    assert with_labels(labels, data, in_order=True).labels == Y


def test_a_header_may_be_one_of_the_classes_if_that_is_said(with_labels):
    content = pd.Series(CODES).to_csv(index=False)

    with pytest.raises(Refused, match="--label-header"):
        with_labels(content)
    assert with_labels(content, label_header=True).labels == list(map(str, CODES))


def test_names_are_not_passed_over_for_a_column_that_repeats(with_labels):
    with pytest.raises(Refused, match="Several columns"):
        with_labels("Ana,f\nBo,m\nZoé,f\nDag,m\n", npy(X[:4]))


def test_a_label_too_many_is_not_taken_for_a_header(with_labels):
    content = lines(f"word{chr(97 + i)}" for i in range(25))

    with pytest.raises(Refused, match=r"25 labels.*--label-header"):
        with_labels(content)
    assert with_labels(content, label_header=True).labels[0] == "wordb"


def test_two_columns_of_classes_are_refused_until_one_is_named(with_labels):
    content = lines(cells(name, f"cam{i % 3}") for i, name in enumerate(Y))

    with pytest.raises(Refused, match=r"Several columns.*--label"):
        with_labels(content)
    assert with_labels(content, label="1").labels == Y
    assert with_labels(content, label="line").labels[0] == "Ana Lind,cam0"
