import numpy as np
import pytest

from osnnd.errors import Refused


@pytest.fixture
def from_arrays(path, load):
    def save_and_read(options=None, **arrays):
        with path.open("wb") as file:
            np.savez(file, **arrays)
        return load(**options or {})

    return save_and_read


@pytest.fixture
def with_labels(path, load):
    def save_and_read(labels, vectors=((1, 2), (3, 4), (5, 6)), **options):
        with path.open("wb") as file:
            np.save(file, vectors)
        label_file = path.with_name("labels.npy")
        label_file.write_text(labels) if isinstance(labels, str) else np.save(label_file, labels)
        return load(label_file=label_file, **options)

    return save_and_read


@pytest.mark.parametrize(
    "y", [[1, 20], [1.0, 20.0], np.float16([1, 20]), ["1", "20"], [b"1", b"20"], [[1], [20]]]
)
def test_whole_numbers_in_an_archive_mean_their_decimal_text(from_arrays, y):
    assert from_arrays(X=np.eye(2), y=y).labels == ["1", "20"]


def test_other_arrays_can_be_the_labels_or_be_kept(from_arrays):
    options = {"label": "who", "extra_columns": ["split"]}

    dataset = from_arrays(options, X=np.eye(2), y=[1, 2], who=["a", "b"], split=[8, 9])

    assert (dataset.labels, dataset.extras) == (["a", "b"], {"split": ["8", "9"]})


@pytest.mark.parametrize(
    ("arrays", "said"),
    [
        ({"arr_0": np.eye(2)}, "No array has a label for each vector: it holds arr_0"),
        ({"X": np.eye(2), "y": np.array(["a", None])}, "never unpickled"),
        ({"X": np.eye(2), "y": [1, 2, 3]}, "each of the 2 rows"),
        ({"X": np.ones(2), "y": [1, 2]}, "row for each sample"),
        ({"X": [[0, 0], [np.inf, 1]], "y": [1, 2]}, "Row 1.*index 0 is inf"),
        ({"X": np.eye(2), "y": [1, np.nan]}, "Row 1.*no label"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(from_arrays, arrays, said):
    with pytest.raises(Refused, match=said):
        from_arrays(**arrays)


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "NA", "Smith, Ann"],
        "007\nNA\nSmith, Ann\n\n",
        'who\r\n"007"\r\nNA\r\n"Smith, Ann"',
        ',0\n0,007\n1,NA\n2,"Smith, Ann"\n',
        "file;Class\na;007\nb;NA\nc;Smith, Ann\n",
    ],
)
def test_labels_come_from_a_file_of_their_own(with_labels, labels):
    dataset = with_labels(labels)

    assert dataset.vectors.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert dataset.labels == ["007", "NA", "Smith, Ann"]


def test_separate_labels_stay_in_step_when_rows_are_skipped(with_labels):
    dataset = with_labels("a\n\nc\nd\n", [[np.nan], [1], [2], [3]], skip_incomplete=True)

    assert (dataset.vectors.tolist(), dataset.labels) == ([[2], [3]], ["c", "d"])


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        ("a\nb\n", "2 labels.*3 vectors"),
        ("a\nb\na\nb\n", "4 labels"),
        ("a\n\nb", "Label 2 is missing"),
    ],
)
def test_labels_that_do_not_line_up_are_refused(with_labels, labels, said):
    with pytest.raises(Refused, match=f"labels.npy: .*{said}"):
        with_labels(labels)


def test_npy_alone_asks_for_labels_only_if_they_are_needed(with_labels, load):
    with_labels([1, 2, 3])

    assert len(load(needs_labels=False).vectors) == 3
    with pytest.raises(Refused, match="--labels FILE"):
        load()


def test_one_vector_alone_is_a_row_where_no_label_is_needed(path, load):
    with path.open("wb") as file:
        np.save(file, [1.0, 2.0, 3.0])

    assert load(needs_labels=False).vectors.tolist() == [[1, 2, 3]]
