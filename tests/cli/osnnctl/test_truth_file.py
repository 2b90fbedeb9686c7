import gzip
import subprocess
import sys

import pytest

from osnnd.cli.osnnctl.truth_file import read_truths
from osnnd.errors import Refused
from osnnd.wire.fields import LateTruth

CSV = "id,truth\nframe 1,red café oak\nframe 2,FALSE\n"
OBJECTS = '{"id": "frame 1", "truth": "red café oak"}', '{"id": "frame 2", "truth": false}'
FORMS = {
    "plain": CSV.encode(),
    "Windows-1252": CSV.replace(",", ";").encode("cp1252"),
    "UTF-16": CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "titles": f"Checked by Ann, in May\n\n{CSV},\n# the end\n".encode(),
    "Excel's hint": f"sep=|\n{CSV.replace(',', '|')}".encode(),
    "gzip": gzip.compress(CSV.encode()),
    "JSON Lines": "\n".join(OBJECTS).encode(),
    "JSON array": f"[{','.join(OBJECTS)}]".encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_truths(tmp_path, form):
    (path := tmp_path / "truths").write_bytes(FORMS[form])

    truths, _ = read_truths(path, "cam", [])

    assert truths == [
        LateTruth("cam", "frame 1", "red café oak"),
        LateTruth("cam", "frame 2", False),
    ]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("1,ant\n", "no header.*id,truth"),
        ("id,truth\n1,ant\n2\n", "Line 3 has 1 columns"),
        ("id,truth\n,ant\n", "line 2: each row needs an `id`"),
        ('{"id": 1, "truth": "ant"}\n{"id": 2, "truth": [1]}', "line 2: truth"),
    ],
)
def test_a_bad_row_is_named(tmp_path, content, said):
    (path := tmp_path / "truths").write_text(content)

    with pytest.raises(Refused, match=said):
        read_truths(path, "cam", [])


def test_the_reader_is_not_loaded_until_a_file_is_given():
    check = "import sys, osnnd.cli.osnnctl.truth_file; sys.exit('osnnd.data' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
