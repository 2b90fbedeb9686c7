import pytest

from osnnd.errors import Refused


@pytest.mark.parametrize(
    ("label", "saved", "given", "noted"),
    [
        ("é", "utf-8", None, []),
        ("é", "utf-8-sig", None, []),
        ("é", "cp1252", None, ["windows-1252"]),
        ("猫", "utf-16", None, ["utf-16le"]),
        ("猫", "utf-16-be", "utf-16-be", ["utf-16-be"]),
        ("猫", "utf-16", "utf-16", ["utf-16le"]),
        ("猫", "shift_jis", "shift_jis", ["shift_jis"]),
    ],
)
def test_a_late_label_is_decoded_and_any_encoding_but_utf8_is_noted(
    load, small_chunks, label, saved, given, noted
):
    dataset = load(("1,a\n" * 500 + f"2,{label}\n").encode(saved), encoding=given)

    assert dataset.labels[-1] == label
    assert [n.split()[3].rstrip(";") for n in dataset.notes if "--encoding" in n] == noted


@pytest.mark.parametrize(
    ("content", "given", "said"),
    [
        ("x,y\n1,a\n".encode("utf-16-le"), None, "neither text.*--encoding"),
        ("x,y\n1,森\n".encode("shift_jis"), None, "not UTF-8 or Windows-1252.*--encoding"),
        ("x,y\n1,é\n".encode("cp1252"), "utf-8", "not utf-8 text"),
        ("x,y\n1,Zoë\n".encode() + "2,Zoë\n".encode("cp1252"), None, "one name in two encodings"),
    ],
)
def test_text_that_would_be_garbled_is_refused(load, content, given, said):
    with pytest.raises(Refused, match=said):
        load(content, encoding=given)
