"""Which rows and columns are taken, and what the user is told."""

import re

import pytest

from osnnd.data import Shape
from osnnd.errors import Refused


def told(dataset):
    return "\n".join(dataset.notes)


@pytest.mark.parametrize(
    "text",
    [
        "p,q,label\n1,2.5,a\n3,4,b\n",
        "CLASS,p,q,note\na,1,2.5,x\nb,3,4,z\n",
        "p,kind,q\n1,a,2.5\n\n3,b,4\n\n",
        "a,1,2.5\nb,3,4",
        '\ufeff"label",p,q\n"a", 1 ,25e-1\nb,+3,4.\n',
        ",p,q,y\n0,1,2.5,a\n1,3,4,b\n",
        "0,1,label\n1,2.5,a\n3,4,b\n",
        ",0,1,kind\n0,1,2.5,a\n1,3,4,b\n",
        "400,410.5,class\n1,2.5,a\n3,4,b\n",
        "p,q,y\ntrue,2.5,a\n3,4,b\n",
        "Trees\n1,2.5,a\n# later\n3,4,b\n",
        '{"y": "a", "x": [[1, 2.5]]}\n{"y": "b", "x": [[3, 4]]}',
        "a;1;2,5\nb;3;4\n",
        "a 1 2,5\nb 3 4\n",
        '{"y": "a", "x": {"p": 1, "q": 2.5}}\n{"x": {"q": "4", "p": 3}, "y": "b"}',
        '{"y": "a", "x": ["1", "2.5"]}\n{"y": "b", "x": ["3", "4"]}',
    ],
)
def test_the_smallest_files_read_rightly(load, text):
    dataset = load(text)

    assert (dataset.vectors.tolist(), dataset.labels) == ([[1, 2.5], [3, 4]], ["a", "b"])


@pytest.mark.parametrize(
    ("text", "labels", "said"),
    [
        ("1,2,7\n3,4,8\n", ["7", "8"], "Took column 3 as the label"),
        ("0,1,2\n3,4,5\n", ["2", "5"], "Took column 3 as the label"),
        ("\ufeffa,0\na,1\n", ["a", "a"], "Took column 1 as the label"),
        ("class 1,5\nclass 2,7\n", ["class 1", "class 2"], "Took column 1 as the label"),
        ("1,2,y\n3,4,n\n", ["y", "n"], "Took column 3 as the label"),
        ("Target,x,z\n1,5,6\n2,7,8\n", ["1", "2"], "Took column 'Target'"),
        ("x,z,kind\n?,1,a\n?,2,b\n3,4,c\n", ["c"], "Dropped 2 of 3 rows as incomplete: lines 2, 3"),
        ("spam,x,z\nTrue,5,6\nFalse,7,8\n", ["True", "False"], "Took column 'spam'"),
        (",x,z\na,5,6\na,7,8\nb,1,2\n", ["a", "a", "b"], "Took column 1"),
        ("file,x,label\na.png,1,a\nb.png,2,b\n", ["a", "b"], "left out column 'file'"),
        ("x,label\n1,?\n2,1.0\n3,1\n4,\n", ["?", "1.0", "1"], "Dropped 1 of 4"),
        (
            '{"x":1,"y":7}\n{"x":2,"y":"007"}\n{"x":3,"y":"2024-01-01"}',
            ["7", "007", "2024-01-01"],
            "'y'",
        ),
        ("@relation r\n@attribute k {1,2}\n@attribute x real\n@data\n1,5\n?,6", ["1"], "Dropped 1"),
        ("Trees\nx,label\n1,a\n2,b\n", ["a", "b"], "Passed over .* line 1"),
        ("label,x\na,1\nb,2\nTotal,3\n", ["a", "b", "Total"], "last row is labelled 'Total'"),
    ],
)
def test_the_label_is_found_and_the_user_is_told(load, text, labels, said):
    dataset = load(text, skip_incomplete=True)

    assert dataset.labels == labels
    assert re.search(said, told(dataset))


def test_columns_are_chosen_by_name_in_any_case_or_by_number(load):
    dataset = load("id,Who,n,x\n007,a,9,5\n", label="WHO", ignore=["3"], extra_columns=["ID"])

    assert (dataset.vectors.tolist(), dataset.labels, dataset.features) == ([[5]], ["a"], ("x",))
    assert dataset.extras == {"ID": ["007"]}


@pytest.mark.parametrize(
    ("text", "form", "vectors"),
    [
        ("x\ty\n1,234\ta\n", {"decimal": ","}, [[1.234]]),
        ("x\ty\n1,234\ta\n", {"decimal": "."}, [[1234]]),
        ("x;y\n1,234;a\n", {}, [[1.234]]),
        ("x;y\n1.234;a\n0,5;b\n", {"decimal": ","}, [[1234], [0.5]]),
        ("400,kind\n1,a\n", {"header": True}, [[1]]),
        ("400,label\n1,a\n", {"header": False}, [[400], [1]]),
        ("1:a\n2:b\n", {"delimiter": ":"}, [[1], [2]]),
        ("a 1:5\nb 2:6\n", {"index_base": 0}, [[0, 5, 0], [0, 0, 6]]),
    ],
)
def test_a_flag_settles_what_is_ambiguous(load, text, form, vectors):
    assert load(text, **form).vectors.tolist() == vectors


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("q,extra,p\n2,9,1\n", ("p", "q")),
        ("Q,petal.width\n2,1\n", ("Petal width", "q")),
        ("p,P\n2,1\n", ("P", "p")),
        ("y,x\n2,1\n", ("x", "y")),
        ("1,0,label\n2,1,a\n", ("0", "1")),
        ("1,0\n2,1\n", ("0", "1")),
        ("p,q,label\n1,2,\n", ("p", "q")),
        ('{"embedding": [1, 2]}', ("p", "q")),
        ("1,2\n", ("p", "q")),
        ("a,1,2\n", ("p", "q")),
        ("1,2,7\n", ("p", "q")),
        ("u,v\n1,2\n", None),
        ("label,u,v\n3,1,2\n", None),
        ("file,u,v,who\na.png,1,2,Ann\n", None),
    ],
)
def test_columns_are_matched_to_a_model_by_name_or_else_by_position(load, text, features):
    dataset = load(text, needs_labels=False, shape=Shape(2, features))

    assert dataset.vectors.tolist() == [[1, 2]]


def test_libsvm_takes_its_base_and_width_from_the_model(load):
    training = load("1 0:1 1:0\n2 1:1 2:1\n")
    query = load("2 1:1 2:1\n1:4\n", needs_labels=False, shape=Shape(3, None, training.index_base))

    assert query.vectors.tolist() == [[0, 1, 1], [0, 4, 0]]
    assert load("1 1:7 2:3.2 3:4.7 4:1.4").vectors.tolist() == [[7, 3.2, 4.7, 1.4]]


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        ("", {}, "data: It has no rows"),
        ("x,label\n", {}, "no rows"),
        ("x,label\n1,a\n\nnan,b\n2,b\n", {}, "Line 4, column 'x': 'nan'.*--skip-incomplete"),
        ("x,label\n1,a\n1e999,b\n", {}, "Line 3, column 'x'"),
        ("x,z,label\n?,?,a\n1,2,b\n3,4,b\n", {}, "Line 2, column 'x'"),
        ("?,?,a\n1,2,b\n3,4,b\n", {}, "Line 1, column 1"),
        ("1,2\n1,2,3,a\n4,5,6,b\n", {}, "Line 1 has 2 columns"),
        (
            "x,z,label\n1,NA,a\n2,,b\n",
            {"skip_incomplete": True},
            "'z'.*No row is complete.*--ignore",
        ),
        ("x,label\n1,a\n2,a\n3kg,b\n", {"skip_incomplete": True}, "Line 4.*'3kg' is not a number"),
        ("x,label\n1,a\n2,\n", {}, "Line 3 has no label"),
        ("x,label\n1,a\n2,b,c\n3,a\n", {}, "Line 3 has 3 columns"),
        ('x,label\n1,"a\n2,b\n3,"c\n', {}, "Line 2 opens a quote"),
        ('x,label\n1,a\n2,"b', {}, "Line 3 opens a quote"),
        ("x\ty\n1,234\ta\n", {}, "'1,234'.*--decimal"),
        ("x;y\n0,5;a\n1.234;b\n", {}, "is not written as.*--decimal"),
        ("who,where,x\na,b,1\n", {}, "'who'.*'where'.*--label"),
        ("x,y,kind\n0.5,1.5,a\n", {}, "'y'.*'kind'.*--label"),
        ("x,label\n1,a\n", {"label": "lable"}, "Did you mean 'label'"),
        ("y,p,q\na,,\nb,3,4\n", {}, "Line 2, column 'p'"),
        ("p,q,y\nerr,err,b\n1,2,a\n3,4,b\n", {}, "Line 2, column 'p': 'err'"),
        ("y,p,q\n#a,1,2\n#b,3,4\n#c,-5\n", {}, "Line 4 has 2 columns"),
        ("p,label\n1,a\n", {"shape": Shape(2, ("p", "q"))}, "lacks.*'q'"),
        ("p,p,q,y\n1,2,3,a\n", {"shape": Shape(2, ("p", "q"))}, "Columns 1, 2 are all named 'p'"),
        ("1,2,3,a\n", {"shape": Shape(2)}, "3 features.*takes 2"),
        ("7,0.5,0.25\n", {"shape": Shape(2), "needs_labels": False}, "3 features.*--ignore"),
        ('y,x\na,"[1, 2]"\nb,"[1, 2]"\nc,[1]\n', {}, "Line 4.*has 1 numbers, but others have 2"),
        ("y,x\na,[1. 2. ... 9.]\n", {}, "Line 2.*cut short"),
        ('{"y":"a","u":[1,2],"v":[3,4]}', {}, "Several columns hold lists.*--vectors"),
        ('{"y":"a","x":[1,2]}\n{"y":"b","x":null}', {}, "Line 2, column 'x'.*missing"),
        ('{"y":"a","x":1}\n{"y":"b",', {}, "Line 2 is not JSON"),
        ("1 1:5\n2 1:5 1:6\n", {}, "Line 2: '1:6' repeats"),
        ("1 1:5\n1 1:5\n2 1:5 x\n", {}, "Line 3: 'x' is not index:value"),
        ("1 1:5\n2 2:nan\n", {}, "Line 2.*index 2 is nan"),
        ("1 0:5\n", {"shape": Shape(2, None, 1)}, "index 0.*1 to 2.*--index-base"),
        ("1 3:5\n", {"shape": Shape(2, None, 1)}, "index 3.*1 to 2"),
        ("@relation r\n@attribute x real\n@attribute y real\n@data\n1,2,3", {}, "Line 5 has 3"),
        (b"\x80\x04\x95", {}, "pickle"),
        (b"PAR1\x15\x00", {}, "Parquet"),
        (b"\x1f\x8b\x08\x00", {}, "cannot be unpacked"),
        (bytes(range(256)) * 4, {}, "neither text nor a known format"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused_with_its_cause(load, text, options, said):
    with pytest.raises(Refused, match=said):
        load(text, **options)


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ("1,?,a", "Line 304, column 'q'"),
        ("1,-inf,a", "Line 304, column 'q'"),
        ("x,2,a", "Line 304, column 'p': 'x'"),
        ("1,2,", "Line 304 has no label"),
        ("1,2", "Line 304 has 2 columns"),
        ('1,2,"a', "Line 304 opens a quote"),
    ],
)
def test_a_fault_far_into_a_file_has_its_true_line(load, small_chunks, bad, said):
    rows = "1,2,a\r\n" * 100

    with pytest.raises(Refused, match=said):
        load(f'p,q,y\r\n{rows}{rows}3,4,"b"\r\n{rows}\r\n{bad}\r\n{rows}')


def test_a_decimal_point_far_into_a_file_of_commas_is_not_guessed_at(load, small_chunks):
    with pytest.raises(Refused, match=r"Line 201.*'1\.234'"):
        load("0,5;a\n" * 200 + "1.234;b\n")


def test_skipped_rows_leave_the_rest_in_step(load, small_chunks):
    rows = [f"r{i},{'?' if i % 50 == 7 else i},c{i % 3}" for i in range(400)]
    taken = [i for i in range(400) if i % 50 != 7]

    dataset = load("\n".join(["id,x,y", *rows]), extra_columns=["id"], skip_incomplete=True)

    assert dataset.vectors[:, 0].tolist() == dataset.rows.tolist() == taken
    assert dataset.labels == [f"c{i % 3}" for i in taken]
    assert dataset.extras["id"] == [f"r{i}" for i in taken]
    assert "Dropped 8 of 400 rows" in told(dataset)


def test_a_late_value_in_a_column_of_padding_is_not_lost(load, small_chunks):
    with pytest.raises(Refused, match="Line 201, column 3: '5'"):
        load("a,1,\n" * 200 + "b,2,5\n")
