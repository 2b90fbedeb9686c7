"""Whatever a configuration holds, it is taken or refused, and nothing crashes."""

import re
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from osnnd.config.loading import _keys, load_config
from osnnd.config.schema import Config
from osnnd.errors import Refused
from tests.damage import damaged, fewer_examples
from tests.support import ROOT, toml

SAMPLE = re.sub(rb" *#.*", b"", (ROOT / "configs/osnnd.toml").read_bytes())
PIECES = [
    "tcp://",
    "ipc://",
    "127.0.0.1",
    "[::1]",
    "~",
    "/",
    "@",
    "*",
    ":",
    "1",
    "x",
    "\0",
    "é",
    " ",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
SCALARS = TEXTS | st.integers() | st.floats() | st.booleans()
SETTINGS = st.dictionaries(st.sampled_from(_keys(Config)), SCALARS | st.lists(SCALARS), max_size=3)


def as_file(settings):
    return toml(settings).replace("NaN", "nan").replace("Infinity", "inf").encode()


@fewer_examples
@given(content=damaged(SAMPLE) | SETTINGS.map(as_file))
def test_a_configuration(tmp_path, content):
    (tmp_path / "osnnd.toml").write_bytes(content)

    with suppress(Refused):
        assert load_config(tmp_path / "osnnd.toml").state_dir.is_absolute()
