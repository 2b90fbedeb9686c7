"""The Open Inference Protocol, with Triton's own client."""

import math

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.support import CENTRES, FAR, small_model

ROWS = [CENTRES["bee"], FAR, [0.25, 0]]


@pytest.fixture
def client(web):
    with triton.InferenceServerClient(web.address) as client:
        yield client


def tensor(rows, dtype=np.float32, binary=True, name="x"):
    rows = np.array(rows, dtype)
    made = triton.InferInput(name, rows.shape, np_to_triton_dtype(rows.dtype))
    return [made.set_data_from_numpy(rows, binary)]


def test_the_server_and_its_model_describe_themselves(client):
    assert (client.is_server_live(), client.is_server_ready()) == (True, True)
    assert (client.is_model_ready("osnnd", "1"), client.is_model_ready("other")) == (True, False)
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_metadata("osnnd")["inputs"][0]["shape"] == [-1, 2]


def test_each_form_of_a_tensor_gets_the_models_answers(client):
    model = small_model()
    for dtype, binary, compression in (
        (np.float32, True, None),
        (np.float32, False, "gzip"),
        (np.float64, True, "deflate"),
        (np.float16, True, None),
        (np.int64, False, None),
    ):
        expected = model.answer(model.search(np.array(ROWS, dtype).astype(float)))

        inputs = tensor(ROWS, dtype, binary)
        reply = client.infer(
            "osnnd", inputs, request_id="r", request_compression_algorithm=compression
        )

        assert reply.as_numpy("label").tolist() == [b"bee", b"", b"ant"]
        assert reply.as_numpy("unknown").tolist() == [False, True, False]
        assert reply.as_numpy("nearest").tolist() == [name.encode() for name in expected.nearest]
        assert reply.as_numpy("score").tolist() == expected.scores
        assert reply.get_response()["id"] == "r"


def test_only_the_outputs_that_are_asked_for_come_each_in_its_form(client, web):
    outputs = [triton.InferRequestedOutput("label", False), triton.InferRequestedOutput("unknown")]

    reply = client.infer("osnnd", tensor(ROWS), "", outputs, "r", parameters={"source": "door"})

    assert reply.as_numpy("label").tolist() == ["bee", "", "ant"]
    assert (reply.as_numpy("unknown").sum(), reply.as_numpy("score")) == (1, None)
    assert web.daemon.ask("explain", source="door", id="r/2")["label"] == "ant"


def test_a_mistake_is_an_error_that_names_its_cause(client, web):
    for model, inputs, cause in (
        ("other", tensor(ROWS), "only model"),
        ("osnnd", tensor(ROWS, name="y"), "named x"),
        ("osnnd", tensor([[1, 2, 3]]), "3 features"),
        ("osnnd", tensor([FAR, [math.nan, 0]], binary=False), "Row 1"),
        ("osnnd", tensor([[b"a", b"b"]], object), "datatype"),
    ):
        with pytest.raises(InferenceServerException, match=cause):
            client.infer(model, inputs)
    usual = {"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [[1, 2]]}
    assert web.call("/v2/models/osnnd/infer", {"inputs": [usual]}).status == 200
    for wrong in {"shape": [2, 2]}, {"shape": [-1, 2]}, {"data": [[1], 2]}, {"data": ["1", "2"]}:
        reply = web.call("/v2/models/osnnd/infer", {"inputs": [usual | wrong]})
        assert (reply.status, "error" in reply.json) == (400, True)
