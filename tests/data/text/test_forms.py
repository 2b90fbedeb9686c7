"""One table, saved in every format and form, reads the same."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

NAMES = ("petal width", "Größe", "Na")
X = (np.random.default_rng(0).normal(size=(120, 3)) * [1, 3000, 20]).round(2)
Y = ["red oak", "café", "NA", "007", "7", "birch"] * 20
FRAME = pd.DataFrame(X, columns=NAMES).assign(Label=Y)
LISTED = pd.DataFrame({"label": Y, "embedding": X.tolist()})
CSV = FRAME.to_csv(index=False)


def table(**options):
    return FRAME.to_csv(**{"index": False, **options})


def spaced(**options):
    return table(sep=" ", **options)


def binary(write, *arguments, **options):
    write(buffer := io.BytesIO(), *arguments, **options)
    return buffer.getvalue()


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def in_one_cell(spell):
    return LISTED.assign(embedding=[spell(row) for row in X]).to_csv(index=False)


def arff(row):
    numeric = "".join(f"@ATTRIBUTE '{name}' REAL\n" for name in NAMES)
    rows = "".join(row(x, y) + "\n" for x, y in zip(X.tolist(), Y, strict=True))
    return f"% about\n@relation r\n{numeric}@attribute Label string\n\n@data\n% rows\n{rows}"


def grouped(number):
    return f"{number:,.2f}"


NAMED = {
    "plain": lambda: CSV,
    "semicolons": lambda: table(sep=";"),
    "tabs": lambda: table(sep="\t"),
    "bars": lambda: table(sep="|"),
    "spaces": spaced,
    "aligned spaces": lambda: spaced(quoting=csv.QUOTE_NONNUMERIC).replace('" ', '"   '),
    "decimal commas": lambda: table(sep=";", decimal=","),
    "decimal commas in tabs": lambda: table(sep="\t", decimal=","),
    "decimal commas in quotes": lambda: table(decimal=","),
    "decimal commas in spaces": lambda: spaced(decimal=","),
    "thousands": lambda: table(float_format=grouped),
    "thousands points": lambda: table(sep=";", float_format=grouped).translate({44: 46, 46: 44}),
    "BOM": lambda: CSV.encode("utf-8-sig"),
    "UTF-16": lambda: table(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-32": lambda: CSV.encode("utf-32"),
    "Windows-1252": lambda: CSV.encode("cp1252"),
    "CRLF": lambda: table(lineterminator="\r\n"),
    "CR": lambda: table(lineterminator="\r"),
    "CRCRLF": lambda: table(lineterminator="\r\r\n"),
    "titles": lambda: "Trees of 2024\nSamples,120\n\n" + CSV,
    "title with commas": lambda: "Trees, by Ann, of Kew, England\n" + CSV,
    "padded titles": lambda: "Trees,,,\nBy,Ann,,\n,,,\n" + CSV,
    "Excel's hint": lambda: "sep=;\n" + table(sep=";"),
    "units": lambda: CSV.replace("Label\n", "Label\ncm,g,%,\n"),
    "blank rows": lambda: "\n" + CSV.replace("birch\n", "birch\n\n  \n"),
    "rows of delimiters": lambda: CSV.replace("birch\n", "birch\n,,,\n"),
    "padding": lambda: CSV.replace(",", " , "),
    "padded quotes": lambda: table(quoting=csv.QUOTE_NONNUMERIC).replace(",", ", "),
    "trailing delimiter": lambda: CSV.replace("\n", ",\n"),
    "trailing delimiter on rows": lambda: CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "doubled tabs": lambda: table(sep="\t").replace("\tbirch", "\t\tbirch"),
    "quotes": lambda: table(quoting=csv.QUOTE_ALL),
    "pandas index": lambda: table(index=True),
    "pandas index twice": lambda: FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "R row names": lambda: spaced(index=True, index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "commented header": lambda: "# " + CSV,
    "notes of several lines": lambda: FRAME.assign(note='one, "two"\nthree').to_csv(index=False),
    "gzip": lambda: gzip.compress(CSV.encode()),
    "bzip2": lambda: bz2.compress(CSV.encode()),
    "xz": lambda: lzma.compress(CSV.encode()),
    "zip": lambda: zipped("a.csv", CSV),
    "Parquet": FRAME.to_parquet,
    "Parquet in groups": lambda: FRAME.astype({"Label": "category"}).to_parquet(row_group_size=7),
    "Parquet with an index": lambda: FRAME.set_axis(np.arange(120) ** 2).to_parquet(),
    "gzipped Parquet": lambda: gzip.compress(FRAME.to_parquet()),
    "JSON Lines": lambda: FRAME.to_json(orient="records", lines=True),
    "JSON array": lambda: FRAME.to_json(orient="records", indent=2),
    "ARFF": lambda: arff(lambda x, y: f"{x[0]}, {x[1]},{x[2]},'{y}' % seen"),
    "sparse ARFF": lambda: arff(lambda x, y: f'{{0 {x[0]}, 1 {x[1]}, 2 {x[2]}, 3 "{y}"}}'),
    "xlsx": lambda: binary(FRAME.to_excel),
    "xlsx off the corner": lambda: binary(FRAME.to_excel, index=False, startrow=3, startcol=2),
}
NAMELESS = {
    "no header": lambda: table(header=False),
    "no header, decimal commas": lambda: table(header=False, sep=";", decimal=","),
    "no header, but a title": lambda: "Trees, by Ann, Kew\n" + table(header=False),
    "no header, spaces": lambda: spaced(header=False),
    "npz": lambda: binary(np.savez_compressed, X=X, y=Y),
    "npz in another order": lambda: binary(np.savez, x=np.asfortranarray(X, ">f8"), labels=Y),
    "Parquet list": LISTED.to_parquet,
    "JSON Lines list": lambda: LISTED.assign(score=1).to_json(orient="records", lines=True),
    "JSON Lines arrays": lambda: "\n".join(
        row.to_json(orient="values") for _, row in FRAME.iterrows()
    ),
    "xlsx list": lambda: binary(LISTED.to_excel, index=False),
    "Python list": lambda: LISTED.to_csv(index=False),
    "Python list in tabs": lambda: LISTED.to_csv(index=False, sep="\t"),
    "list of numpy numbers": lambda: in_one_cell(lambda row: str(list(row))),
    "numpy's print": lambda: in_one_cell(str),
    "numpy's print, wrapped": lambda: in_one_cell(lambda row: np.array2string(row, 12)),
    "numpy's repr": lambda: in_one_cell(lambda row: f"array({row.tolist()}, dtype=float64)"),
    "bare list": lambda: in_one_cell(lambda row: " ".join(map(str, row))),
    "PostgreSQL array": lambda: in_one_cell(lambda row: "{{{},{},{}}}".format(*row)),
}


@pytest.mark.parametrize("in_chunks", [False, True], ids=["whole", "in chunks"])
@pytest.mark.parametrize("form", [*NAMED, *NAMELESS])
def test_every_form_reads_alike(load, request, form, in_chunks):
    if in_chunks:
        request.getfixturevalue("small_chunks")

    dataset = load((NAMED | NAMELESS)[form]())

    assert (dataset.vectors.tolist(), dataset.labels) == (X.tolist(), Y)
    assert dataset.features == (NAMES if form in NAMED else None)


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_reads_alike(load, small_chunks, zero_based):
    sparse, codes = np.where(X > 0, X, 0), np.arange(120) % 3
    dump = binary(
        lambda f: dump_svmlight_file(sparse, codes, f, zero_based=zero_based, comment="c")
    )

    dataset = load(dump)

    assert dataset.vectors == pytest.approx(sparse, rel=1e-15)
    assert (dataset.labels, dataset.index_base) == (list("012") * 40, 1 - zero_based)


@pytest.mark.parametrize("header", ["", "a b c label"])
def test_numpy_savetxt_reads_alike(load, small_chunks, header):
    dataset = load(binary(np.savetxt, np.c_[X, np.arange(120) % 3], header=header))

    assert (dataset.vectors.tolist(), dataset.labels) == (X.tolist(), list("012") * 40)
    assert dataset.features == (("a", "b", "c") if header else None)


def test_every_digit_survives(load, small_chunks):
    values = np.random.default_rng(0).normal(size=(200, 3)) * [1, 1e-300, 1e300]
    text = pd.DataFrame(values).assign(label="a").to_csv(index=False)

    assert load(text).vectors.tolist() == values.tolist()


@pytest.mark.parametrize(
    "frame", [FRAME.iloc[:, :3].astype("f4"), pd.DataFrame({"x": list(X.astype("f4"))})]
)
def test_float32_stays_float32(load, frame):
    vectors = load(frame.to_parquet(), needs_labels=False).vectors

    assert (vectors.dtype, vectors.tolist()) == (np.float32, X.astype("f4").tolist())
