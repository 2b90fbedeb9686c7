"""Topic names. Each ends in a slash, so that a subscriber to `cam1` does not get `cam10`."""

DEFAULT_SOURCE = "default"


def topic(kind: str, source: str | None = None) -> str:
    """Such as `batch/` or `label/cam1/`."""
    if source is None:
        return f"{kind}/"
    return f"{kind}/{source.replace('%', '%25').replace('/', '%2F')}/"
