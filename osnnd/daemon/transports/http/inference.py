"""The routes of the Open Inference Protocol, which KServe and Triton clients speak."""

import math
from typing import Any, cast

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from osnnd import __version__
from osnnd.daemon.transports.http import bodies, tensors
from osnnd.daemon.transports.http.bridge import Bridge
from osnnd.daemon.transports.http.routes import Endpoint
from osnnd.daemon.transports.json_form import to_json
from osnnd.errors import Refused, suggestion
from osnnd.limits import MAX_ASKED_ROWS, MAX_NAME_BYTES
from osnnd.wire.codec.arrays import pack_rows
from osnnd.wire.commands import Status
from osnnd.wire.events import BadInput, Results
from osnnd.wire.questions import Answer

_NAME, _VERSION = "osnnd", "1"
_OUTPUTS = {"label": "BYTES", "unknown": "BOOL", "nearest": "BYTES", "score": "FP64"}
_PASSED_ON = ("source", "observe", "embedder")
_JSON_LENGTH = "Inference-Header-Content-Length"


class InferenceRoutes:
    """There is one model, with one version, whichever of the daemon's models is active."""

    def __init__(self, bridge: Bridge, max_bytes: int) -> None:
        self._bridge = bridge
        self._max_bytes = max_bytes

    def endpoints(self) -> list[Endpoint]:
        endpoints: list[Endpoint] = [
            ("GET", "/v2", "data", self._server),
            ("GET", "/v2/", "data", self._server),
            ("GET", "/v2/health/live", None, self._live),
            ("GET", "/v2/health/ready", None, self._ready),
        ]
        for model in "/v2/models/{name}", "/v2/models/{name}/versions/{version}":
            endpoints += [
                ("POST", f"{model}/infer", "data", self._infer),
                ("GET", f"{model}/ready", None, self._ready),
                ("GET", model, "data", self._model),
            ]
        return endpoints

    async def _server(self, _: Request) -> Response:
        return _json(name=_NAME, version=__version__, extensions=["binary_tensor_data"])

    async def _live(self, _: Request) -> Response:
        await self._bridge.on_loop(bool)
        return _json(live=True)

    async def _ready(self, request: Request) -> Response:
        _require_our_model(request)
        await self._bridge.require_ready()
        return _json(name=_NAME, ready=True, live=True)

    async def _model(self, request: Request) -> Response:
        _require_our_model(request)
        dim = (await self._bridge.command(Status()))["dim"]
        return _json(
            name=_NAME,
            versions=[_VERSION],
            platform=_NAME,
            inputs=[{"name": "x", "datatype": "FP32", "shape": [-1, dim or -1]}],
            outputs=[{"name": n, "datatype": kind, "shape": [-1]} for n, kind in _OUTPUTS.items()],
        )

    async def _infer(self, request: Request) -> Response:
        _require_our_model(request)
        body = await bodies.read_body(request, self._max_bytes)
        inference, binary = _split(body, request.headers.get(_JSON_LENGTH))
        wanted = _wanted_outputs(inference)
        rows = tensors.read_rows(inference.inputs[0], binary)
        if len(rows) > MAX_ASKED_ROWS or len(inference.id or "") > MAX_NAME_BYTES:
            limits = f"{MAX_ASKED_ROWS:,} rows, and an id of {MAX_NAME_BYTES} bytes"
            raise Refused("too_large", f"A request may have {limits}. Send less.")
        keys = {key: inference.parameters.get(key) for key in _PASSED_ON}
        question = keys | {"x": pack_rows(rows), "ids": _row_ids(inference.id, len(rows))}
        answer = await self._bridge.ask(bodies.packed(question), request.scope["peer"])
        columns, outputs, pieces = _columns(answer), [], []
        for name, is_binary in wanted.items():
            output: dict[str, Any] = {
                "name": name,
                "datatype": _OUTPUTS[name],
                "shape": [len(rows)],
            }
            if is_binary:
                pieces.append(tensors.as_binary(_OUTPUTS[name], columns[name]))
                outputs.append(output | {"parameters": {"binary_data_size": len(pieces[-1])}})
            else:
                outputs.append(output | {"data": columns[name]})
        reply = {"model_name": _NAME, "model_version": _VERSION, "id": inference.id or ""}
        text = to_json(reply | {"parameters": {"model": answer.model}, "outputs": outputs})
        if not pieces:
            return Response(text, media_type=bodies.JSON)
        headers = {_JSON_LENGTH: str(len(text))}
        return Response(b"".join([text, *pieces]), 200, headers, "application/octet-stream")


def _require_our_model(request: Request) -> None:
    named = request.path_params
    if (named.get("name", _NAME), named.get("version", _VERSION)) != (_NAME, _VERSION):
        raise Refused("not_found", f"The only model is {_NAME!r}, in version {_VERSION}.")


def _split(body: bytes, json_length: str | None) -> tuple[tensors.Inference, bytes]:
    try:
        if not 0 <= (end := int(json_length or len(body))) <= len(body):
            raise ValueError(f"{_JSON_LENGTH} is past its end")
        inference = msgspec.convert(bodies.json_object(body[:end]), tensors.Inference)
    except (ValueError, msgspec.ValidationError) as error:
        raise Refused("bad_message", f"The body is no inference request: {error}.") from None
    if [tensor.name for tensor in inference.inputs] != ["x"]:
        raise Refused("bad_message", "Send one input, named x, with a row for each vector.")
    return inference, body[end:]


def _row_ids(request_id: str | None, rows: int) -> list[str | None]:
    """So that their truths can follow."""
    if not request_id or rows == 1:
        return [request_id or None] * rows
    return [f"{request_id}/{row}" for row in range(rows)]


def _wanted_outputs(inference: tensors.Inference) -> dict[str, bool]:
    """Each one's name, and whether it is to be binary."""
    usual = inference.parameters.get("binary_data_output", False)
    outputs = inference.outputs or map(tensors.Output, _OUTPUTS)
    wanted = {one.name: bool(one.parameters.get("binary_data", usual)) for one in outputs}
    for name in wanted.keys() - _OUTPUTS.keys():
        raise Refused(
            "bad_message", f"There is no output {name[:100]!r}. {suggestion(name, _OUTPUTS)}"
        )
    return wanted


def _columns(answer: Answer) -> dict[str, list[Any]]:
    """The protocol has no error for a single row, so one bad row refuses the request."""
    for place, row in enumerate(answer.rows):
        if isinstance(row, BadInput):
            raise Refused(row.code, f"Row {place} (counting from 0): {row.message}")
    rows = cast(list[tuple[Results, int]], answer.rows)
    scores = (results.scores[row] for results, row in rows)
    return {
        "label": [results.labels[row] or "" for results, row in rows],
        "unknown": [results.labels[row] is None for results, row in rows],
        "nearest": [results.nearest[row] or "" for results, row in rows],
        "score": [math.nan if score is None else score for score in scores],
    }


def _json(**keys: Any) -> Response:
    return Response(to_json(keys), media_type=bodies.JSON)
