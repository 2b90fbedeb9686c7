"""The keys of webhooks and MQTT. No error quotes a URL, since one may hold a secret."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from osnnd.config.section import Location, Seconds, Section
from osnnd.errors import listing

TOPICS = (
    "track/",
    "unknown/",
    "label/",
    "batch/",
    "error/",
    "group/",
    "drift/",
    "model/",
    "heartbeat/",
)
Kind = Literal["verdict", "change", "end", "report", "alarm", "clear"]


def origin(url: str) -> str:
    """The part of a URL that may be shown."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def _is_url(url: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = parts.port != 0 and bool((parts.hostname or "").encode("idna"))
    except ValueError:
        return False
    return has_address and parts.scheme in schemes and url.isprintable() and " " not in url


def _webhook_url(url: str) -> str:
    if not _is_url(url, "http", "https"):
        raise ValueError("write http://HOST/PATH or https://HOST/PATH, without spaces")
    return url


def _broker_url(url: str) -> str:
    if not _is_url(url, "mqtt", "mqtts") or origin(url) != url.removesuffix("/"):
        raise ValueError(
            "write mqtt://HOST:PORT or mqtts://HOST:PORT; log in by username and password_file"
        )
    return url


def _topic_prefix(prefix: str) -> str:
    if not any(topic.startswith(prefix) or prefix.startswith(topic) for topic in TOPICS):
        raise ValueError(f"no topic starts with {prefix!r}; choose from {listing(TOPICS)}")
    return prefix


def _mqtt_prefix(prefix: str) -> str:
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)*", prefix):
        raise ValueError("use letters, digits, _, - and ., with / only between levels")
    return prefix


Topics = Annotated[
    list[Annotated[str, AfterValidator(_topic_prefix)]], Field(min_length=1, max_length=64)
]


class Webhook(Section):
    """A URL to which events are posted, which events, and in what form."""

    url: Annotated[str, AfterValidator(_webhook_url)] = Field(repr=False)
    topics: Topics = ["track/"]
    format: Literal["json", "text", "slack"] = "json"
    only: Literal["unknown"] | None = None
    kinds: list[Kind] | None = Field(default=None, min_length=1)
    secret_file: Location | None = None
    headers_file: Location | None = None
    ca_file: Location | None = None
    per_minute: int | None = Field(default=None, ge=1, le=60_000)
    keep_seconds: Seconds = 86_400.0


Webhooks = Annotated[
    list[Webhook],
    Field(max_length=16),
    BeforeValidator(lambda tables: [tables] if isinstance(tables, dict) else tables),
]


class Mqtt(Section):
    """The broker to which events are published."""

    url: Annotated[str, AfterValidator(_broker_url)] | None = None
    topics: Topics = ["track/", "group/", "drift/", "model/"]
    prefix: Annotated[str, Field(max_length=100), AfterValidator(_mqtt_prefix)] = "osnnd"
    home_assistant: bool = True
    username: str | None = Field(default=None, min_length=1, max_length=1_024)
    password_file: Location | None = None
    ca_file: Location | None = None
    per_minute: int = Field(default=6_000, ge=1, le=60_000)

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.ca_file and self.url and not self.url.startswith("mqtts:"):
            raise ValueError("ca_file is for TLS, so start the url with mqtts://")
        return self
