"""Every configuration key, with its type, range and default. configs/osnnd.toml explains them."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from osnnd.config import endpoints
from osnnd.config.notify import Mqtt, Webhooks
from osnnd.config.places import DEFAULT_INPUT, DEFAULT_OUTPUT, DEFAULT_REQUEST, default_state_dir
from osnnd.config.section import Address, Endpoint, Endpoints, Location, Seconds, Section
from osnnd.errors import Refused
from osnnd.limits import (
    DEFAULT_MESSAGE_BYTES,
    DEFAULT_MODEL_BYTES,
    MAX_CONNECTS,
    MAX_DIMENSION,
    MAX_SOURCES,
)

_ORIGIN = re.compile(r"https?://[A-Za-z0-9.-]+(:[0-9]+)?(/\S*)?")


def _checked_origin(origin: str) -> str:
    if not _ORIGIN.fullmatch(origin):
        raise ValueError(
            f"{origin!r} is not an origin; write it as http://HOST:PORT, or with https"
        )
    return origin


class Input(Section):
    """Where vectors arrive, and how many may wait."""

    bind: Endpoints = [DEFAULT_INPUT]
    connect: Endpoints = Field(default=[], max_length=MAX_CONNECTS)
    sources: list[str] = []
    socket: Literal["sub", "pull"] = "sub"
    queue_bytes: int = Field(default=64 << 20, ge=1 << 10)
    queue_seconds: Seconds = 5.0

    @model_validator(mode="after")
    def _has_an_endpoint(self) -> Self:
        if not self.bind and not self.connect:
            raise ValueError("no vector could arrive; give an endpoint in bind or connect")
        return self


class Output(Section):
    """Where results are published, and what happens when a subscriber falls behind."""

    bind: Endpoints = Field(default=[DEFAULT_OUTPUT], min_length=1)
    when_full: Literal["drop", "wait"] = "drop"
    queue: int = Field(default=10_000, ge=1, lt=2**31)


class Request(Section):
    """Where vectors are asked about."""

    bind: Endpoints | None = None


class Http(Section):
    """Where HTTP is served, and who may use it."""

    listen: Address | None = None
    data_token_file: Location | None = None
    control_token_file: Location | None = None
    allowed_hosts: list[str] = []
    image_origins: list[Annotated[str, AfterValidator(_checked_origin)]] = []
    tls_cert_file: Location | None = None
    tls_key_file: Location | None = None

    @model_validator(mode="after")
    def _tls_is_whole(self) -> Self:
        if bool(self.tls_cert_file) != bool(self.tls_key_file):
            raise ValueError("TLS needs both tls_cert_file and tls_key_file")
        return self


class Control(Section):
    """Where commands arrive."""

    bind: Endpoint | None = None


class Drift(Section):
    """The windows and limits of drift reports and alarms."""

    window_truths: int = Field(default=1_000, ge=1, le=100_000)
    window_vectors: int = Field(default=2_000, ge=1, le=100_000)
    interval_seconds: Seconds = 10.0
    expect_sources: list[str] = Field(default=[], max_length=MAX_SOURCES)
    silence_seconds: Seconds = 60.0
    clear_seconds: float = Field(default=30.0, ge=0, allow_inf_nan=False)
    min_aks: float | None = Field(default=None, gt=0, le=1)
    min_aus: float | None = Field(default=None, gt=0, le=1)


class Feedback(Section):
    """How long results wait for their truth, and how many may wait."""

    keep_seconds: float = Field(default=259_200.0, ge=0, allow_inf_nan=False)
    max_pending: int = Field(default=1_000_000, ge=0, le=100_000_000)


class Groups(Section):
    """How unknown vectors are kept and grouped."""

    keep_seconds: float = Field(default=604_800.0, ge=0, allow_inf_nan=False)
    min_size: int = Field(default=5, ge=1, le=100)
    max_vectors: int = Field(default=5_000, ge=100, le=50_000)


class Tracks(Section):
    """When a silent track ends, and how many may be open."""

    idle_seconds: Seconds = 10.0
    max_open: int = Field(default=10_000, ge=1, le=1_000_000)


class Journal(Section):
    """What the journal keeps, for how long, and in how much room."""

    keep: Literal["tracks", "unknown", "all", "nothing"] = "tracks"
    keep_seconds: Seconds = 2_592_000.0
    max_bytes: int = Field(default=256 << 20, ge=1 << 16, le=1 << 44)


class Learn(Section):
    """Whether the daemon learns from truths, how often, and how much it keeps."""

    from_truth: bool = False
    interval_seconds: Seconds = 60.0
    rows_per_class: int = Field(default=100, ge=1, le=10_000)
    waiting_bytes: int = Field(default=64 << 20, ge=1 << 10, le=1 << 31)


class Empty(Section):
    """The model that a daemon starts with when it has no model file."""

    metric: Literal["euclidean", "cosine", "manhattan"] = "euclidean"
    dim: int | None = Field(default=None, ge=2, le=MAX_DIMENSION)
    threshold: float | None = Field(default=None, ge=0, le=1)
    embedder: str | None = Field(default=None, min_length=1)
    max_distance: float | None = Field(default=None, ge=0, allow_inf_nan=False)


class Metrics(Section):
    """Where Prometheus metrics are served."""

    listen: Address | None = None


class Compute(Section):
    """Where the neighbour search runs: on local threads or on a Ray cluster."""

    threads: int = Field(default=0, ge=0, le=1_024)
    backend: Literal["local", "ray"] = "local"
    address: Annotated[str, AfterValidator(endpoints.checked_cluster)] = "auto"
    shards: int = Field(default=1, ge=1, le=1_024)
    replicas: int = Field(default=1, ge=1, le=64)


class Limits(Section):
    """The largest message and the largest model that the daemon takes."""

    message_bytes: int = Field(default=DEFAULT_MESSAGE_BYTES, ge=64, le=1 << 30)
    model_bytes: int = Field(default=DEFAULT_MODEL_BYTES, ge=1, le=1 << 50)


class State(Section):
    """How much history the state folder keeps."""

    keep_models: int = Field(default=10, ge=1, le=1_000)


class Security(Section):
    """Who may connect, and the CURVE keys."""

    insecure: bool = False
    local_users: Literal["own", "any"] = "own"
    secret_key_file: Location | None = None
    data_keys_dir: Location | None = None
    control_keys_dir: Location | None = None

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if bool(self.secret_key_file) != bool(self.data_keys_dir or self.control_keys_dir):
            raise ValueError(
                "CURVE needs secret_key_file and a list of who may connect: "
                "data_keys_dir, control_keys_dir or both"
            )
        return self


class Config(Section):
    """The whole configuration. Every key has a default."""

    model: Location | None = None
    state_dir: Location = Field(default_factory=default_state_dir)
    input: Input = Input()
    output: Output = Output()
    request: Request = Request()
    http: Http = Http()
    control: Control = Control()
    metrics: Metrics = Metrics()
    drift: Drift = Drift()
    feedback: Feedback = Feedback()
    groups: Groups = Groups()
    tracks: Tracks = Tracks()
    journal: Journal = Journal()
    webhook: Webhooks = []
    mqtt: Mqtt = Mqtt()
    learn: Learn = Learn()
    empty: Empty = Empty()
    compute: Compute = Compute()
    limits: Limits = Limits()
    state: State = State()
    security: Security = Security()

    def model_file(self) -> Path:
        if self.model is None:
            raise Refused(
                "bad_config",
                "No model file is configured, so there is none to read again. Name one to load.",
            )
        return self.model

    def request_endpoints(self) -> list[str]:
        """The default goes with the default input, so that daemons side by side do not clash."""
        if self.request.bind is not None:
            return self.request.bind
        others = *self.input.connect, *self.output.bind, self.control.bind, self.metrics.listen
        port = DEFAULT_REQUEST[DEFAULT_REQUEST.rindex(":") :]
        is_taken = any(str(other).endswith(port) for other in (*others, self.http.listen))
        return [DEFAULT_REQUEST] if self.input.bind == [DEFAULT_INPUT] and not is_taken else []

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.output.when_full == "wait" and self.input.socket != "pull":
            raise ValueError(
                'output.when_full = "wait" needs input.socket = "pull", since only its senders wait'
            )
        for source in self.drift.expect_sources if self.input.sources else ():
            if source not in self.input.sources:
                raise ValueError(f"drift.expect_sources has {source!r}, but input.sources lacks it")
        bound = [*self.input.bind, *self.output.bind, *self.request_endpoints(), self.control.bind]
        for endpoint in filter(None, bound):
            if bound.count(endpoint) > 1 and not endpoint.endswith((":*", ":0")):
                raise ValueError(f"{endpoint} is bound twice; give each socket its own endpoint")
        return self

    @model_validator(mode="after")
    def _access_is_restricted(self) -> Self:
        if self.security.insecure:
            return self
        opt_out = "or accept that with security.insecure = true"
        for endpoint in (*self.input.bind, *self.output.bind, *self.request_endpoints()):
            if not (endpoints.is_local(endpoint) or self.security.data_keys_dir):
                raise ValueError(
                    f"{endpoint} is open to the network; set up CURVE with "
                    f"security.secret_key_file and data_keys_dir, {opt_out}"
                )
        if self.metrics.listen and not endpoints.is_local(f"tcp://{self.metrics.listen}"):
            raise ValueError(
                f"metrics on {self.metrics.listen} show source names to the network; "
                f"listen on 127.0.0.1, {opt_out}"
            )
        http = self.http
        if http.listen and not (http.data_token_file and http.tls_cert_file):
            if not endpoints.is_local(f"tcp://{http.listen}"):
                raise ValueError(
                    f"HTTP on {http.listen} is open to the network; set http.data_token_file, "
                    f"tls_cert_file and tls_key_file, {opt_out}"
                )
            if self.security.data_keys_dir and not http.data_token_file:
                raise ValueError(
                    "HTTP would serve without a key what security.data_keys_dir guards; "
                    f"set http.data_token_file, {opt_out}"
                )
        control = self.control.bind
        if control and not (endpoints.ipc_path(control) or self.security.control_keys_dir):
            raise ValueError(
                f"anyone who reaches {control} could command the daemon; use an ipc path, set up "
                f"CURVE with security.secret_key_file and control_keys_dir, {opt_out}"
            )
        return self
