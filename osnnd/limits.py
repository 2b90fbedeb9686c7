"""The fixed limits on input. Those that an operator can change are in the configuration."""

MAX_DIMENSION = 65_536
MAX_NAME_BYTES = 256  # an id, a source or an embedder
MAX_CLASS_BYTES = 1_024
MAX_META_BYTES = 65_536  # as packed; also for `ts`
MAX_META_LEVELS = 32
MAX_SOURCES = 10_000
MAX_CONNECTS = 1_000  # endpoints in input.connect
MAX_WATCHED_SOURCES = 100  # sources with figures and alarms of their own
MAX_FEEDBACK_ITEMS = 50_000  # in one control request
MAX_ASKED_ROWS = 100_000  # in one request
MAX_BLOCK_ROWS = 1_024
MAX_HISTORY = 200  # swaps that are listed, and models whose results can still get their truth
MAX_NAMED_MEMBERS = 10_000  # ids in one request
MAX_ROW_ID = 2**31 - 1
MAX_REVIEWED = 1_000  # results in one reply
MAX_JOURNAL_ENTRIES = 10_000  # in one reply
MAX_LISTED_ROWS = 10_000  # in one reply
MAX_EXPORT_BYTES = (4 << 30) - (32 << 20)  # This leaves room for a header in a msgpack bin.

DEFAULT_MESSAGE_BYTES = 16 << 20
DEFAULT_MODEL_BYTES = 2 << 30
