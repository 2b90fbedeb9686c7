"""osnnd's own routes, and their description."""

import base64
import gzip
import json
import math
import signal
import zlib
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import msgpack
import numpy as np
from openapi_spec_validator import validate

from osnnd.model import load_bytes, to_bytes
from osnnd.wire.commands import COMMANDS
from tests.daemon.transports.http.web import CONTROL_TOKEN
from tests.support import CENTRES, FAR, small_model


def test_json_is_classified_published_and_open_to_truth(web):
    labels = web.daemon.listener("label/")
    body = {"x": CENTRES["bee"], "id": "a", "source": "door", "meta": {"text": "é\n"}}

    reply = web.call("/v1/classify", body, content_type="application/x-www-form-urlencoded")

    (result,), published = reply.json["results"], labels.next()
    assert (reply.status, reply.json["model"], result["label"]) == (200, small_model().id, "bee")
    assert result | {key: published[key] for key in ("topic", "time", "seq")} == published
    truths = {"items": [{"source": "door", "id": "a", "truth": "bee"}]}
    assert web.call("/v1/feedback", truths).json["matched"] == 1


def test_a_body_means_the_same_in_each_form(web):
    rows = [CENTRES["ant"], [math.nan, 0], FAR]
    text = json.dumps({"x": rows}).encode()
    packed = msgpack.packb({"ids": [1, 2, 3], "x": np.array(rows, "<f4").tobytes()})

    replies = [
        web.call("/v1/classify", b"\xef\xbb\xbf" + text).json,
        web.call("/v1/classify", gzip.compress(text), content_encoding="gzip").json,
        web.call("/v1/classify", zlib.compress(text), content_encoding="deflate").json,
        web.call("/v1/classify", iter([text[:5], text[5:]])).json,
        msgpack.unpackb(web.call("/v1/classify", packed, content_type="application/msgpack").data),
    ]

    for reply in replies:
        answers = [item.get("code", item.get("label")) for item in reply["results"]]
        assert answers == ["ant", "not_finite", None]


def test_a_mistake_has_its_code_and_its_status(web):
    for path, body, headers, expected in (
        ("/v1/classify", {"x": [1, 2, 3]}, {}, (400, "bad_dimension")),
        ("/v1/classify", {"x": FAR, "id": 2**70}, {}, (400, "bad_message")),
        ("/v1/classify", [1, 2], {}, (400, "bad_message")),
        ("/v1/classify", b"\xff{", {}, (400, "bad_message")),
        ("/v1/classify", b"[" * 100_000, {}, (400, "bad_message")),
        ("/v1/classify", b'{"x": [1, 2], "id": "\\ud800"}', {}, (400, "bad_message")),
        ("/v1/classify", b"plain", {"content_encoding": "gzip"}, (400, "bad_message")),
        ("/v1/classify", b"{}", {"content_encoding": "br"}, (415, "bad_encoding")),
        ("/v1/classify", None, {}, (405, "bad_method")),
        ("/v1/feedback", {"item": []}, {}, (400, "bad_request")),
        ("/nowhere", None, {}, (404, "not_found")),
    ):
        assert web.call(path, body, **headers).refusal == expected, body
    assert web.control("statu").refusal == (404, "unknown_command")
    assert web.control("rollback").refusal == (409, "no_previous")
    assert web.control("status", cmd="erase").refusal == (400, "bad_request")


def test_commands_carry_models_as_bytes_and_never_as_a_path(own_web):
    other = small_model("ant dog")

    assert own_web.control("reload", path=str(own_web.daemon.model_file)).refusal == (
        400,
        "bad_request",
    )
    assert own_web.control("reload", data=base64.b64encode(to_bytes(other)).decode()).json[
        "changed"
    ]
    assert load_bytes(base64.b64decode(own_web.control("export").json["data"])).id == other.id
    assert own_web.control("enroll", x=[[50, 50]], metas=[{"a": 1}], **{"class": "eel"}).json["new"]
    assert own_web.control("rows", **{"class": "eel"}).json["rows"][0]["meta"] == {"a": 1}
    assert own_web.call("/v1/control/status", b"", CONTROL_TOKEN).json["classes"][-1] == "eel"


def test_many_clients_each_get_their_own_answers(web):
    def label(number):
        name = ["ant", "bee", "cat"][number % 3]
        (result,) = web.call("/v1/classify", {"x": CENTRES[name], "id": number}).json["results"]
        return (result["id"], result["label"]) == (number, name)

    with ThreadPoolExecutor(32) as clients:
        assert all(clients.map(label, range(600)))


def test_events_are_those_of_the_output_socket_and_a_name_stays_text(own_web):
    own_web.call("/v1/classify", {"x": FAR, "source": (source := "door\n\ndata: x\u2028")})
    alerts, events = (
        own_web.daemon.listener("unknown/"),
        own_web.events("topic=unknown/&topic=model/"),
    )

    own_web.call("/v1/classify", {"x": [CENTRES["ant"], FAR], "source": source})
    own_web.control("threshold", value=0.5)

    (kind, event), published = next(events), alerts.next()
    assert (kind, event | {"time": published["time"]}) == ("unknown", published)
    assert (event["seq"], next(events)[1]["cause"]) == (2, "threshold")


def test_a_stop_ends_event_streams_and_answers_a_request_that_is_half_sent(own_web):
    events, body = own_web.events("topic=label/"), json.dumps({"x": CENTRES["ant"]}).encode()
    head = b"POST /v1/classify HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
    with own_web.raw(head + b"Content-Length: %d\r\n\r\n" % len(body)) as connection:
        reply = connection.makefile("rb")
        assert b"100" in reply.readline()
        own_web.daemon.process.send_signal(signal.SIGTERM)
        own_web.daemon.logged("stopping")
        assert own_web.call("/readyz").refusal == (503, "stopping")

        connection.sendall(body)

        assert b'"label":"ant"' in reply.read()
    assert [event["label"] for _, event in events] == ["ant"]
    assert own_web.daemon.wait() == 0
    assert [line for line in own_web.daemon.lines if '"level": "info"' not in line] == []


def test_the_description_is_valid_and_true(own_web):
    spec = own_web.call("/openapi.json").json
    tensor = {"name": "x", "datatype": "FP32", "shape": [1, 2], "data": FAR}
    bodies = {
        "classify": {"x": [FAR, CENTRES["ant"], [1]], "ids": [1, "b", None], "truth": False},
        "feedback": {"items": [{"id": 1, "truth": "ant"}]},
        "infer": {"inputs": [tensor]},
        "enroll": {"class": "eel", "x": [FAR]},
        "merge": {"from": ["eel"], "to": "ant"},
    }

    def conforms(value, described):
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": spec["components"]})

    validate(spec)
    assert {f"/v1/control/{name}" for name in COMMANDS} < spec["paths"].keys()
    for path, ((method, operation),) in ((p, its.items()) for p, its in spec["paths"].items()):
        if path == "/v1/events":
            continue
        body = bodies.get(path.rpartition("/")[2])
        reply = own_web.call(path, body or ({} if method == "post" else None), CONTROL_TOKEN)
        if body:
            conforms(body, operation["requestBody"])
        assert reply.status == 200 or (method == "post" and not body and reply.status != 404), path
        conforms(reply.json, operation["responses"]["200" if reply.status == 200 else "default"])
        is_open = own_web.call(path, {} if method == "post" else None).status != 401
        assert is_open == (operation["security"] != [{"control": []}])
