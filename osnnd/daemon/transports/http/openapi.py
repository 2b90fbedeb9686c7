"""The OpenAPI description. The commands' keys come from their declarations."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from osnnd import __version__
from osnnd.daemon.transports.http.bodies import JSON, MSGPACK
from osnnd.wire.commands import COMMANDS, Request

Schema: TypeAlias = dict[str, Any]


def _of(*kinds: str, **more: Any) -> Schema:
    return {"type": kinds[0] if len(kinds) == 1 else list(kinds), **more}


def _array(items: Schema) -> Schema:
    return _of("array", items=items)


def _object(required: Mapping[str, Schema], **optional: Schema) -> Schema:
    return _of("object", required=list(required), properties={**required, **optional})


def _ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


_TEXT, _FLAG, _COUNT = _of("string"), _of("boolean"), _of("integer")
_NAME, _NUMBER = _of("string", "null"), _of("number", "null")
_ID = _of("string", "integer", "null")
_TRUTH = _of("string", "integer", "boolean", "null", description="A class, or false for none.")
_VECTOR = _array(_of("number"))
_TENSOR = {"name": _TEXT, "datatype": _TEXT, "shape": _array(_COUNT)}
_TENSORS = _array(_object(_TENSOR, data=_array({}), parameters=_of("object")))
_SCHEMAS = {
    "Question": _object(
        {"x": {"anyOf": [_VECTOR, _array(_VECTOR)], "description": "A vector, or one a row."}},
        id=_ID,
        ids=_array(_ID),
        source=_TEXT,
        observe=_of("boolean", default=True, description="With false, it leaves no trace."),
        truth=_TRUTH,
        truths=_array(_TRUTH),
        meta={},
        metas=_array({}),
        track=_ID,
        tracks=_array(_ID),
        end=_FLAG,
        ends=_array(_FLAG),
        ts={},
        embedder=_TEXT,
    ),
    "Result": _object(
        {"v": _COUNT, "run": _TEXT, "time": _of("number"), "seq": _COUNT}
        | {"source": _TEXT, "model": _TEXT, "id": _ID, "label": _NAME, "nearest": _NAME}
        | dict.fromkeys(("ratio", "distance", "score"), _NUMBER),
        reason=_NAME,
        runner_up=_NAME,
        track=_ID,
        meta={},
        ts={},
    ),
    "BadRow": _object({"id": _ID, "code": _TEXT, "message": _TEXT}),
    "Answer": _object(
        {
            "ok": {"const": True},
            "model": _TEXT,
            "results": _array({"oneOf": [_ref("Result"), _ref("BadRow")]}),
        }
    ),
    "Done": _object({"ok": {"const": True}}),
    "Refusal": _object({"ok": {"const": False}, "code": _TEXT, "message": _TEXT}),
    "Inference": _object(
        {"inputs": _TENSORS},
        id=_TEXT,
        parameters=_of("object"),
        outputs=_array(_object({"name": _TEXT}, parameters=_of("object"))),
    ),
    "Inferred": _object({"model_name": _TEXT, "id": _TEXT, "outputs": _TENSORS}),
    "InferenceError": _object({"error": _TEXT, "code": _TEXT}),
}
_DATA: list[Schema] = [{}, {"data": []}, {"control": []}]


def description() -> Schema:
    counts = dict.fromkeys(("matched", "unmatched", "corrected", "waiting"), _COUNT)
    feedback = _keys(COMMANDS["feedback"])
    events = _own("Follow the output topics as server-sent events.", None, {}, _DATA)
    events["get"]["responses"]["200"]["content"] = {"text/event-stream": {"schema": _TEXT}}
    events["get"]["parameters"] = [{"name": "topic", "in": "query", "schema": _array(_TEXT)}]
    return {
        "openapi": "3.1.0",
        "info": {"title": "osnnd", "version": __version__},
        "paths": {
            "/v1/classify": _own("Classify vectors.", _ref("Question"), _ref("Answer"), _DATA),
            "/v1/feedback": _own("Give truths.", feedback, _object(counts), _DATA),
            "/v1/events": events,
            **{
                f"/v1/control/{name}": _own(
                    its.__doc__ or "", _keys(its), _ref("Done"), [{"control": []}]
                )
                for name, its in COMMANDS.items()
            },
            "/healthz": _own("Check that the daemon responds.", None, _ref("Done"), []),
            "/readyz": _own("Check that it takes vectors.", None, _ref("Done"), []),
            "/openapi.json": _own("Get this description.", None, _of("object"), []),
            **_inference_paths(),
        },
        "components": {
            "schemas": _SCHEMAS,
            "securitySchemes": dict.fromkeys(("data", "control"), _of("http", scheme="bearer")),
        },
    }


def _inference_paths() -> Schema:
    def path(summary: str, body: Schema | None, reply: Schema, security: list[Schema]) -> Schema:
        return _path(summary, body, reply, security, [JSON], _ref("InferenceError"))

    server = _object({"name": _TEXT, "version": _TEXT, "extensions": _array(_TEXT)})
    model = _object({"name": _TEXT, "platform": _TEXT, "inputs": _TENSORS, "outputs": _TENSORS})
    ready = path("Check that the daemon takes vectors.", None, _object({"ready": _FLAG}), [])
    paths = {
        "/v2": path("Describe the server.", None, server, _DATA),
        "/v2/health/live": path("Check that it responds.", None, _object({"live": _FLAG}), []),
        "/v2/health/ready": ready,
    }
    for stem in "/v2/models/osnnd", "/v2/models/osnnd/versions/1":
        paths[stem] = path("Describe the model.", None, model, _DATA)
        paths[f"{stem}/ready"] = ready
        paths[f"{stem}/infer"] = path(
            "Classify a tensor.", _ref("Inference"), _ref("Inferred"), _DATA
        )
    return paths


def _own(summary: str, body: Schema | None, reply: Schema, security: list[Schema]) -> Schema:
    return _path(
        summary, body, reply, security, [JSON, MSGPACK] if body else [JSON], _ref("Refusal")
    )


def _path(
    summary: str,
    body: Schema | None,
    reply: Schema,
    security: list[Schema],
    media_types: list[str],
    refusal: Schema,
) -> Schema:
    def content(schema: Schema, **more: Any) -> Schema:
        return {"content": {media: {"schema": schema} for media in media_types}, **more}

    responses = {
        "200": content(reply, description="It was done."),
        "default": content(refusal, description="It was refused."),
    }
    operation = {"summary": summary, "security": security, "responses": responses}
    return {"post": operation | {"requestBody": content(body)}} if body else {"get": operation}


def _keys(command: type[Request]) -> Schema:
    schema = command.model_json_schema()
    schema["properties"].pop("path", None)
    return schema
