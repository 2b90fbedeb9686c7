import hashlib
import json
import os
import pickle
import struct
import tracemalloc
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osnnd.errors import Refused
from osnnd.model import load, load_bytes, load_mapped, save
from tests.support import mapped_file, saved, small_model, with_table


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    return saved(small_model(scale="standard"), tmp_path_factory.mktemp("model")).read_bytes()


def resealed(content, **header_changes):
    """The file with a changed header and a checksum to match, as a faulty writer would leave it."""
    (size,) = struct.unpack_from("<I", content, 12)
    header = json.dumps({**json.loads(content[24 : 24 + size]), **header_changes}).encode()
    body = content[:12] + struct.pack("<I", len(header)) + content[16:24] + header
    body += content[24 + size : -32]
    return body + hashlib.sha256(body).digest()


def refusal(content, **options):
    with pytest.raises(Refused) as caught:
        load_bytes(content, **options)
    return caught.value


@pytest.mark.parametrize("options", [{}, {"scale": "minmax", "embedder": "é"}])
def test_a_saved_model_comes_back_the_same(tmp_path, options):
    model, queries = small_model(**options), np.random.default_rng(0).normal(5, 5, (50, 2))

    loaded = load(saved(model, tmp_path))

    assert loaded.summary() == model.summary()
    assert loaded.answer(loaded.search(queries)) == model.answer(model.search(queries))


def test_the_id_follows_the_content_but_not_the_time():
    model = small_model()

    assert with_table(replace(model, fitted_at=1), model.rows, model.codes).id == model.id
    assert with_table(model, model.rows + 1, model.codes).id != model.id
    assert with_table(model, model.rows, model.codes[::-1]).id != model.id
    assert small_model(threshold=0.7).id != model.id


def test_every_changed_byte_and_every_cut_is_refused(content):
    for at in range(len(content)):
        flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
        assert refusal(flipped).code in ("bad_model", "newer_format")
        assert "damaged" in refusal(content[:at]).message
    assert "damaged" in refusal(content + b"\0").message


@pytest.mark.parametrize("foreign", [pickle.dumps({"a": 1}), b"PK\3\4" + bytes(99), b"a,b\n1,2\n"])
def test_a_foreign_file_is_named_as_such(foreign):
    assert "not an osnnd model" in refusal(foreign).message


def test_a_newer_format_is_refused_by_its_number(content):
    refused = refusal(content[:8] + struct.pack("<I", 7) + content[12:])

    assert refused.code == "newer_format"
    assert "version 7" in refused.message


def test_the_size_limit_is_exact(content):
    assert load_bytes(content, max_bytes=len(content)).header.rows == 9
    assert refusal(content, max_bytes=len(content) - 1).code == "too_large"


@pytest.mark.parametrize(
    "change",
    [
        {"rows": 10**12},
        {"classes": ["a", "b"]},
        {"classes": ["a", "b", "c", "d"]},
        {"classes": ["a", "a", "b"]},
        {"threshold": 2.0},
        {"features": ["only one"]},
        {"dtype": "|O"},
    ],
)
def test_a_well_sealed_file_that_makes_no_sense_is_refused(content, change):
    assert load_bytes(resealed(content)).header.rows == 9
    assert refusal(resealed(content, **change)).code == "bad_model"


def test_a_pipe_is_refused_without_waiting_for_a_writer(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(Refused, match="not a regular file"):
        load(tmp_path / "pipe")


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    path = saved(small_model(), tmp_path)

    def fail(_):
        raise OSError("no space")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="no space"):
        save(small_model("ant bee"), path)

    assert list(tmp_path.iterdir()) == [path]
    assert load(path).id == small_model().id


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5), st.lists
)


@given(st.data())
def test_fuzzed_files_are_refused_or_usable(content, data):
    key = data.draw(st.sampled_from(sorted(type(small_model().header).model_fields)))
    body = bytearray(resealed(content, **data.draw(st.dictionaries(st.just(key), JSON)))[:-32])
    for _ in range(data.draw(st.integers(0, 3))):
        at = data.draw(st.integers(0, len(body) - 1))
        body[-at - 1 : len(body) - at] = data.draw(st.binary(min_size=1, max_size=1))

    tracemalloc.start()
    try:
        with suppress(Refused):
            model = load_bytes(bytes(body) + hashlib.sha256(body).digest())
            assert 0 <= model.search(model.rows[:1]).ratio[0] <= 1
            assert model.summary()["model"] == model.id
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_only_its_owner_can_read_the_file(tmp_path):
    (path := tmp_path / "m.osnn").touch(0o644)

    save(small_model(), path)

    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.usefixtures("always_segments")
def test_a_large_file_is_loaded_without_a_private_copy_of_its_rows(tmp_path):
    model, scratch = small_model(scale="standard"), tmp_path / "scratch"
    scratch.mkdir()
    save(model, path := tmp_path / "model.osnn")

    mapped, copied = load_mapped(path), load(path, scratch=scratch)
    assert (mapped.id, mapped_file(mapped.rows)) == (model.id, path)
    assert load(path, scratch=tmp_path / "absent").id == model.id
    del mapped
    path.write_bytes(b"")

    assert (copied.id, mapped_file(copied.rows).parent) == (model.id, scratch)
    assert list(scratch.iterdir()) == []
