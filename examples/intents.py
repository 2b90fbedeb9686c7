"""Route a bakery's messages by intent, notice a new topic, and learn it without a restart.

pip install -r examples/requirements.txt && python examples/intents.py
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from osnnd.client import Control, Publisher, Subscriber

EMBEDDER = "Xenova/all-MiniLM-L6-v2"  # the ONNX export of sentence-transformers/all-MiniLM-L6-v2
KNOWN = {
    "hours": [
        "When do you open on Saturday?",
        "What time do you close today?",
        "Are you open on Sundays?",
        "What are your opening hours?",
        "How late are you open in the evening?",
    ],
    "cake": [
        "I would like to order a birthday cake",
        "Can you make a chocolate cake for twenty people?",
        "How much is a wedding cake?",
        "Could I order a cake with a name written on it?",
        "I need a large cake for a party on Friday",
    ],
    "allergy": [
        "Is there any gluten in your bread?",
        "Does the banana loaf contain nuts?",
        "I am allergic to eggs, what can I eat?",
        "Which of your pastries are dairy free?",
        "Do you have anything safe for a nut allergy?",
    ],
}
NEW_TOPIC = [
    "Where can I park my car?",
    "Is there parking near the shop?",
    "Do you have a car park for customers?",
    "Is it free to park outside?",
    "Where is the nearest parking?",
    "Can I park in front of the shop?",
    "Do I have to pay for parking?",
]
CONFIG = """
model = "intents.osnn"
state_dir = "state"
input.bind = ["ipc://in.sock"]
output.bind = ["ipc://out.sock"]
control.bind = "ipc://control.sock"
"""

tokenizer = Tokenizer.from_pretrained(EMBEDDER).compile()
network = onnxruntime.InferenceSession(hf_hub_download(EMBEDDER, "onnx/model.onnx"))


def embed(text):
    encoded = tokenizer.encode(text)
    ids = np.array([encoded.ids])[:, : sum(encoded.attention_mask)]
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    return network.run(None, feed)[0][0].mean(axis=0)


def converse(folder):
    with (
        Control(f"ipc://{folder}/control.sock") as control,
        Subscriber(f"ipc://{folder}/out.sock", "label/", timeout=60) as results,
        Publisher(f"ipc://{folder}/in.sock", "chat", embedder=EMBEDDER) as messages,
    ):

        def ask(text):
            messages.send(embed(text), meta={"text": text})
            print(f"{results.receive().body['label'] or 'UNKNOWN':8} {text}")

        for text in "Are you open tomorrow morning?", "Are there nuts in the rolls?", *NEW_TOPIC:
            ask(text)

        group = control.groups()["groups"][0]
        print(f"\n{group['size']} unknown messages look alike. Enrolling them as parking.\n")
        control.enroll("parking", group=group["group"])
        ask("Is there somewhere to park nearby?")


with TemporaryDirectory() as folder:
    labels = [intent for intent, texts in KNOWN.items() for _ in texts]
    vectors = [embed(text) for texts in KNOWN.values() for text in texts]
    np.savez(Path(folder, "intents.npz"), X=vectors, y=labels)
    Path(folder, "osnnd.toml").write_text(CONFIG)

    osnnd = [sys.executable, "-m", "osnnd"]
    fit = f"fit intents.npz -o intents.osnn --metric cosine --embedder {EMBEDDER}"
    subprocess.run([*osnnd, *fit.split(), "--threshold-search", "sweep"], cwd=folder, check=True)
    print()
    run = [*osnnd, "run", "--config", "osnnd.toml"]
    with subprocess.Popen(run, cwd=folder, stderr=subprocess.DEVNULL) as daemon:
        try:
            converse(folder)
        finally:
            daemon.terminate()
