import msgpack
from hypothesis import strategies as st

UNDEFINED = msgpack.ExtType(0, b"\0")
KEY = st.text(max_size=3) | st.integers(0, 9) | st.binary(max_size=1)
ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=8)
    | st.binary(max_size=16)
    | st.sampled_from([UNDEFINED, " ", "ant\0"])
    | st.builds(msgpack.ExtType, st.integers(0, 127), st.binary(max_size=4)),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEY, inner, max_size=3),
    max_leaves=8,
)


@st.composite
def mangled(draw, sound_messages, keys):
    """A sound message with some values replaced, and then perhaps some bytes."""
    changes = draw(st.dictionaries(st.sampled_from(keys), ANYTHING, max_size=2))
    body = bytearray(msgpack.packb({**draw(st.sampled_from(sound_messages)), **changes}))
    for _ in range(draw(st.sampled_from([0, 0, 1, 3]))):
        at = draw(st.integers(0, len(body)))
        body[at : at + draw(st.integers(0, 2))] = draw(st.binary(max_size=5))
    return bytes(body)
