import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.support import ROOT, running

EXAMPLES = ROOT / "examples"


def test_the_plain_publisher_and_subscriber(daemon):
    listen = [sys.executable, EXAMPLES / "subscriber.py", daemon.output]
    with running(listen, stdout=subprocess.PIPE, text=True) as subscriber:
        try:
            assert subscriber.stdout.readline() == "listening\n"
            send = [sys.executable, EXAMPLES / "publisher.py", daemon.input]
            subprocess.run(send, input="10, 0\n500 -300\n", text=True, check=True)

            lines = [subscriber.stdout.readline() for _ in range(2)]
        finally:
            subscriber.terminate()

    assert lines == ["example 0 bee\n", "example 1 (unknown)\n"]


def test_a_new_intent_becomes_a_group_and_is_learnt(folder):
    if not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
        pytest.skip("examples/requirements.txt is not installed")
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except Exception as error:
        pytest.skip(f"the embedder cannot be downloaded: {type(error).__name__}")

    shown = subprocess.check_output([sys.executable, EXAMPLES / "intents.py"], text=True)

    answers = [line.split()[0] for line in shown.splitlines() if line.endswith("?")]
    assert answers == ["hours", "allergy", *["UNKNOWN"] * 7, "parking"]
