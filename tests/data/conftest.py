import pytest

from osnnd.data import Form, Selection, read
from osnnd.data.text import decoding

FORM_KEYS = set(Form.__dataclass_fields__)


@pytest.fixture
def path(tmp_path):
    """Without an extension, since only the content may tell the format."""
    return tmp_path / "data"


@pytest.fixture
def load(path):
    """Reads `path`, after writing any content to it. Options go to `Selection` or `Form`."""

    def write_and_read(content=None, **options):
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        form = Form(**{key: options.pop(key) for key in FORM_KEYS & set(options)})
        return read(path, Selection(form=form, **options))

    return write_and_read


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a small file takes the paths of a large one."""
    monkeypatch.setattr(decoding, "_FIRST_BYTES", 301)
    monkeypatch.setattr(decoding, "_CHUNK_BYTES", 509)
    monkeypatch.setattr(decoding, "_FIRST_LINES", 12)
