"""Strategies that damage a sound file, for the fuzz tests of the parsers."""

from functools import reduce

from hypothesis import settings
from hypothesis import strategies as st

# Each example writes a file, so the long run takes fewer of these than of the others.
fewer_examples = settings(max_examples=max(100, settings().max_examples // 5))
MARKS = [*"\0\n\r\t \"',;|:[]{}()#%@?\\=.-+e019a\xa0\ufeff\u2028\x1f\u0663\xb2"]
WORDS = [
    "",
    "nan",
    "inf",
    "1e999",
    "1e308",
    "-1e308",
    "9" * 30,
    "null",
    "true",
    "\\ud800",
    "[[",
    "id",
]
PATCHES = st.one_of(
    st.sampled_from([*MARKS, *WORDS]).map(str.encode),
    st.binary(max_size=4),
    st.sampled_from([b"[" * 5_000, b"9" * 5_000, b'{"a":' * 2_000]),
)


def damaged(whole):
    """The bytes with a few stretches replaced, inserted or cut."""
    lengths = st.sampled_from([0, 0, 1, 1, 2, 8, len(whole)])
    splices = st.lists(st.tuples(st.integers(0, len(whole)), lengths, PATCHES), max_size=4)
    return splices.map(lambda drawn: reduce(_spliced, drawn, whole))


def _spliced(content, splice):
    start, length, patch = splice
    return content[:start] + patch + content[start + length :]
