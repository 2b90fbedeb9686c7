import pytest

from osnnd.names import codes_by_name, normal_name


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("Jose\u0301", "Jos\u00e9"),
        (" \tAnn Lee\r\n", "Ann Lee"),
        ("Ann\u00a0Lee\u202f", "Ann Lee"),
        ("Ann \0\0\0", "Ann"),
        ("\u3000\u00a0\0", ""),
        ("ANN", "ANN"),
        ("a\nb", "a\nb"),
    ],
)
def test_a_name_has_one_spelling(written, normal):
    assert normal_name(written) == normal == normal_name(normal)


def test_stored_names_are_found_by_either_spelling_and_stay_apart():
    assert codes_by_name(["ann ", "ann", "bob "]) == {"ann ": 0, "ann": 1, "bob ": 2, "bob": 2}
