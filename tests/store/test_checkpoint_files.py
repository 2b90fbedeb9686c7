"""A snapshot and its log, whole and damaged."""

import numpy as np
import pytest

from osnnd.errors import Refused
from osnnd.store.checkpoints import Checkpoints


def steps(files):
    saved, cut_short = files.load()
    return [step["rows"].tolist() for step in saved], cut_short


@pytest.fixture
def files(tmp_path):
    files = Checkpoints(tmp_path, "part")
    files.replace({"rows": np.arange(1)})
    for count in (2, 3):
        files.append({"rows": np.arange(count)})
    return files


def test_a_log_that_is_cut_or_damaged_anywhere_gives_the_changes_before_that(files):
    log = files.paths[1]
    whole, (everything, _) = log.read_bytes(), steps(files)
    assert everything == [[0], [0, 1], [0, 1, 2]]
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for content in (whole[:place], flipped, whole[:place] + bytes(4096)):
            log.write_bytes(content)
            found, cut_short = steps(files)
            assert found == everything[: len(found)]
            assert cut_short or content == whole[:place]


def test_a_snapshot_with_any_bit_flipped_is_read_rightly_or_refused(files):
    whole, refusals = files.paths[0].read_bytes(), 0
    for place in range(len(whole)):
        files.paths[0].write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            assert steps(files)[0][0] == [0]
        except Refused:
            refusals += 1
    assert refusals > len(whole) / 2


def test_the_log_of_an_earlier_snapshot_is_ignored(files):
    stale = files.paths[1].read_bytes()
    files.replace({"rows": np.arange(5)})
    files.paths[1].write_bytes(stale)

    assert steps(files) == ([[0, 1, 2, 3, 4]], False)


def test_the_log_is_bounded_and_private(files):
    while files.takes_changes:
        files.append({"rows": np.arange(10_000)})

    assert files.paths[1].stat().st_size < 1_200_000
    assert {path.stat().st_mode & 0o777 for path in files.paths} == {0o600}
