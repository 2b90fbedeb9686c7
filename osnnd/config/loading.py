"""Read a configuration file, and say plainly what is wrong with a bad one."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from osnnd.config.notify import Webhook
from osnnd.config.places import DEFAULT_HTTP
from osnnd.config.schema import Config
from osnnd.config.section import Section
from osnnd.errors import Refused, suggestion
from osnnd.files import reading

_MAX_BYTES = 1 << 20


def load_config(path: Path, base: Path | None = None) -> Config:
    """Relative paths start at `base`, which is the file's folder unless given."""
    with reading(path) as file:
        content = file.read(_MAX_BYTES + 1)
    try:
        if len(content) > _MAX_BYTES:
            raise ValueError(f"it is over {_MAX_BYTES:,} bytes")
        settings = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise Refused("bad_config", f"{path} is not a TOML configuration: {error}.") from error
    try:
        return Config.model_validate(settings, context={"base": (base or path.parent).absolute()})
    except ValidationError as error:
        problems = " ".join(map(_describe, error.errors()[:10]))
        raise Refused("bad_config", f"{path}: {problems}") from None


def with_http(config: Config) -> Config:
    """With HTTP on, at its default address unless one is configured."""
    http = config.http.model_copy(update={"listen": config.http.listen or DEFAULT_HTTP})
    try:
        return Config.model_validate(
            {key: its for key, its in config if its is not None} | {"http": http}
        )
    except ValidationError as error:
        raise Refused("bad_config", _describe(error.errors()[0])) from None


def _describe(problem: Any) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        keys = _keys(Config)
        misplaced = [known for known in keys if known.split(".")[-1] == problem["loc"][-1]]
        hint = f"Did you mean {misplaced[0]!r}?" if misplaced else suggestion(key, keys)
        return f"Unknown key {key!r}. {hint}"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    match problem["loc"]:
        case ("webhook", int(index), *_):
            key += f" (in webhook {index + 1})"
    return f"{key}: {reason}." if key else f"{reason}."


def _keys(section: type[Section], prefix: str = "") -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        keys.append(prefix + name)
        if isinstance(field.default, Section):
            keys += _keys(type(field.default), f"{prefix}{name}.")
        elif field.annotation == list[Webhook]:
            keys += _keys(Webhook, f"{prefix}{name}.")
    return keys
