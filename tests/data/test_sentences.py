"""A sheet of sentences is refused for what it is."""

import io

import pandas as pd
import pytest

from osnnd.errors import Refused

SHEET = pd.DataFrame(
    [
        ("hours", "When do you open on Sunday?"),
        ("hours", "Hi, are you open?"),
        ("cake", "A cake for 20 people on Friday, please"),
        ("cake", "How much is a cake?"),
    ],
    columns=["Intent", "Message"],
)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_text_file_of_sentences_needs_an_embedder(load, delimiter):
    with pytest.raises(Refused, match="takes vectors"):
        load(SHEET.to_csv(sep=delimiter, index=False))


def test_a_workbook_of_sentences_needs_an_embedder(load):
    SHEET.to_excel(book := io.BytesIO(), index=False)

    with pytest.raises(Refused, match="takes vectors"):
        load(book.getvalue())
