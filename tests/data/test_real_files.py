"""Files as found in public repositories, against readings that were made without osnnd."""

import re

import pytest

from osnnd.data import Selection, read
from osnnd.errors import Refused
from tests.support import shared_file

PENGUINS = {"label": "species", "skip_incomplete": True}


@pytest.mark.parametrize(
    ("name", "options", "size", "said"),
    [
        ("letter-recognition.data", {}, (5000, 16, 26), "Took column 1 "),
        ("letter-recognition.data", {"label": "17"}, (5000, 15, 15), "column 1 .such as 'T'"),
        ("iris.data", {}, (150, 4, 3), "Took column 5 "),
        ("pendigits.tra", {}, (3000, 16, 10), "Took column 17 "),
        ("heart_scale", {}, (270, 13, 2), "count from 1"),
        ("dna.scale.t", {}, (1186, 180, 3), "count from 1"),
        ("glass.arff", {}, (214, 9, 6), "'Type'.*'vehic wind non-float'"),
        ("winequality-red.csv", {}, (1599, 11, 6), "Took column 'quality'"),
        (
            "iris_df.csv",
            {},
            (150, 4, 3),
            "column 1 .*'species_id' .an id.*'measurement_id' .an id.*--keep",
        ),
        ("iris_df.csv", {"forced": ["measurement_id"]}, (150, 5, 3), "species_name"),
        ("fgl.csv", {}, (214, 9, 6), "left out column 1 "),
        ("seeds_dataset.txt", {}, (210, 7, 3), "Took column 8 "),
        (
            "breast-cancer-wisconsin.data",
            {"skip_incomplete": True},
            (683, 9, 2),
            "column 1 .an id.*--keep.*16 of 699",
        ),
        ("penguins.csv", PENGUINS, (342, 5, 3), "'island'.*'sex'.*--ignore year"),
        ("penguins_seaborn.csv", PENGUINS, (342, 4, 3), "lines 5, 341"),
        ("leaf_train.csv", {}, (150, 192, 80), "'id' .an id.*--keep.*36 of 80"),
    ],
)
def test_a_real_file_gives_its_reading(name, options, size, said):
    dataset = read(shared_file(f"data/files/{name}"), Selection(**options))
    notes = " ".join(dataset.notes)

    assert (*dataset.vectors.shape, len(set(dataset.labels))) == size
    assert re.search(said, notes)
    assert notes.count("Warning") == said.count("--ignore")


@pytest.mark.parametrize(
    ("name", "label", "said"),
    [
        ("breast-cancer-wisconsin.data", None, r"Line 24, column 7: '\?'.*16 of 699.*--skip-inc"),
        ("penguins.csv", None, "'species'.*'island'.*'sex'.*--label"),
        ("penguins.csv", "species", "'NA'.*lines 5, 273"),
        ("penguins_seaborn.csv", None, "'species'.*'island'.*'sex'.*--label"),
        ("penguins_seaborn.csv", "species", "missing.*lines 5, 341"),
    ],
)
def test_a_real_file_gives_its_message(name, label, said):
    with pytest.raises(Refused, match=said):
        read(shared_file(f"data/files/{name}"), Selection(label))
