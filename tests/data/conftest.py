import pytest

from osnnd.data import FormatOptions, Selection, read
from osnnd.data.formats import json_values
from osnnd.data.text import lines

FORM_KEYS = set(FormatOptions.__dataclass_fields__)


@pytest.fixture
def path(tmp_path):
    """Without an extension, since only the content may tell the format."""
    return tmp_path / "data"


@pytest.fixture
def load(path):
    """Writes any content to `path` and reads it. Options go to `Selection` or `FormatOptions`."""

    def write_and_read(content=None, **options):
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        form = FormatOptions(**{key: options.pop(key) for key in FORM_KEYS & set(options)})
        return read(path, Selection(format=form, **options))

    return write_and_read


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a small file takes the paths of a large one."""
    monkeypatch.setattr(lines, "_FIRST_CHARACTERS", 301)
    monkeypatch.setattr(lines, "_CHUNK_CHARACTERS", 509)
    monkeypatch.setattr(lines, "_FIRST_LINES", 12)
    monkeypatch.setattr(json_values, "_BATCH_CHARACTERS", 2_000)
