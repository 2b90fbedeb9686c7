"""Route a support team's messages by intent. docs/guides/support-bot.md shows it in use.

python bot.py embed SHEET > intents.jsonl   a vector for each example in an xlsx or CSV file
python bot.py ask < MESSAGES                the intent of each line: a ticket, a space and a text
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import onnxruntime
import sheets
from huggingface_hub import hf_hub_download
from rich.console import Console
from rich.progress import track
from tokenizers import Tokenizer

EMBEDDER = "Xenova/all-MiniLM-L6-v2"  # the ONNX export of sentence-transformers/all-MiniLM-L6-v2
DAEMON = "http://localhost:8555"
TOKEN = Path("keys/data.token")


def embedder() -> Callable[[str], list[float]]:
    tokenizer = Tokenizer.from_file(hf_hub_download(EMBEDDER, "tokenizer.json")).compile()
    network = onnxruntime.InferenceSession(hf_hub_download(EMBEDDER, "onnx/model.onnx"))

    def embed(text: str) -> list[float]:
        encoded = tokenizer.encode(text)
        ids = np.array([encoded.ids])[:, : sum(encoded.attention_mask)]
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        return network.run(None, feed)[0][0].mean(axis=0).tolist()

    return embed


def post(route: str, body: dict[str, Any]) -> Any:
    if not TOKEN.exists():
        sys.exit(f"There is no {TOKEN}. Run this in the folder where you ran `osnnd init chat`.")
    headers = {"Authorization": f"Bearer {TOKEN.read_text().strip()}"}
    request = Request(DAEMON + route, json.dumps(body).encode(), headers)
    try:
        # Customers' messages must not go through a proxy that the environment names.
        with build_opener(ProxyHandler({})).open(request, timeout=30) as reply:
            return json.load(reply)
    except HTTPError as refusal:
        sys.exit(json.load(refusal)["message"])
    except URLError as error:
        sys.exit(f"{DAEMON}: {error.reason}. Start the daemon: osnnd run --config osnnd.toml")


def embed_sheet(path: Path) -> None:
    examples, embed = sheets.examples(path), embedder()
    progress = track(examples, "Embedding", console=Console(stderr=True))
    # Print afterwards, since the progress bar takes over standard output while it shows.
    rows = [{"label": intent, "text": text, "embedding": embed(text)} for intent, text in progress]
    print(*map(json.dumps, rows), sep="\n")


def ask() -> None:
    embed = embedder()
    for line in filter(str.strip, sys.stdin):
        ticket, _, text = line.strip().partition(" ")
        question = {"id": ticket, "x": embed(text), "meta": {"text": text}, "embedder": EMBEDDER}
        [result] = post("/v1/classify", question)["results"]
        if "code" in result:
            sys.exit(result["message"])
        print(f"{ticket} {result['label'] or '(agent)':9} {text}", flush=True)


if __name__ == "__main__":
    try:
        match sys.argv[1:]:
            case ["embed", sheet]:
                embed_sheet(Path(sheet))
            case ["ask"]:
                ask()
            case _:
                sys.exit(__doc__)
    except OSError as error:
        sys.exit(str(error))
