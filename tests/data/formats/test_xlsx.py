import sys

import pytest
from openpyxl import Workbook

from osnnd.errors import Refused

TABLE = [["x", "label"], [0.1, 7], [2, "007"]]


def save(path, **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_the_one_sheet_with_numbers_is_read(path, load):
    save(path, header=[["Trees"]], data=TABLE)

    dataset = load()

    assert (dataset.vectors.tolist(), dataset.labels) == ([[0.1], [2]], ["7", "007"])


def test_of_several_tables_one_must_be_named(path, load):
    save(path, train=TABLE, test=TABLE[:2])

    assert load(sheet="Test").labels == ["7"]
    with pytest.raises(Refused, match=r"'train', 'test'.*--sheet"):
        load()


def test_a_far_cell_is_refused_before_the_sheet_is_allocated(path, load):
    book = save(path, data=TABLE)
    book["data"]["XFD1048576"] = 1
    book.save(path)

    with pytest.raises(Refused, match="50,000,000 cells"):
        load()


def test_without_the_extra_the_message_gives_the_command(path, load, monkeypatch):
    save(path, data=TABLE)
    monkeypatch.setitem(sys.modules, "python_calamine", None)

    with pytest.raises(Refused, match=r'pip install "osnnd\[excel\]"'):
        load()
