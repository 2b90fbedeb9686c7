import pytest

from osnnd.engine.input.sources import Sources
from osnnd.wire.messages import Envelope

FAR = 2**40


@pytest.mark.parametrize(
    ("numbers", "missed"),
    [
        ([1, 2, 3, 4, 1, 5, 2, 6, 3], 0),
        ([1, 1, 2, 2, 3, 4, 5, 3], 0),
        ([20, FAR, 21, FAR + 1], 0),
        ([1, 2, 3, 4, 5, 1, 8, 3], 3),
        ([20, FAR, 22, FAR + 3], 3),
    ],
)
def test_senders_that_share_a_source_each_have_their_own_count(numbers, missed):
    sources = Sources()

    assert sum(sources.hear(Envelope("door", 1, seq=seq), 0.0) for seq in numbers) == missed
