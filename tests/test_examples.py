import runpy
import shutil
import subprocess
import sys
from importlib.util import find_spec

import openpyxl
import pytest

from tests import test_manual as manual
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


def test_the_bots_guide_learns_intents_and_erases_one(folder, monkeypatch):
    if not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
        pytest.skip("examples/requirements.txt is not installed")
    from huggingface_hub import hf_hub_download

    try:
        for name in ("tokenizer.json", "onnx/model.onnx"):
            hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
    except Exception as error:
        pytest.skip(f"the embedder cannot be downloaded: {type(error).__name__}")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # the guide runs where there is only loopback
    shutil.copytree(EXAMPLES / "bot", folder, dirs_exist_ok=True)
    stopped = manual.Block("", "sh", "wait")

    printed = manual.run([*manual.examples(manual.BOT_GUIDE), stopped], folder)

    manual.assert_shows_its_output(manual.BOT_GUIDE, printed)
    files = [path for path in (folder / "state").rglob("*") if path.is_file()]
    stored = b"".join(path.read_bytes() for path in files)
    assert b"The driver never showed up" in stored
    assert [word for word in (b"voucher", b"gift") if word in stored] == []


def read_sheet(path):
    return runpy.run_path(EXAMPLES / "bot/sheets.py")["examples"](path)


SHEET = [("refund", "It cost £5; that\u2019s wrong, surely"), ("hours", "Open today?")]


@pytest.mark.parametrize(
    ("encoding", "delimiter"),
    [("utf-8", ","), ("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")],
)
def test_the_bot_reads_text_as_spreadsheets_save_it(folder, encoding, delimiter):
    lines = [
        "Our intents||",
        "Message|Owner| INTENT",
        '"It cost £5;\nthat\u2019s wrong, surely"|ann|refund ',
        "||",
        "Open today?||hours",
    ]
    text = "\r\n".join(lines).replace("|", delimiter)
    (folder / "intents.csv").write_bytes(text.encode(encoding))

    assert read_sheet(folder / "intents.csv") == SHEET


def test_the_bot_finds_the_intents_among_the_sheets_of_a_workbook(folder):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in [["Our intents"], [], ["Intent", "Message"], *SHEET]:
        sheet.append(row)
    book.save(folder / "intents.xlsx")

    assert read_sheet(folder / "intents.xlsx") == SHEET


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("topic,text\nhours,Open?", "headings Intent and Message"),
        ("intent,message\nhours,", "No row has both"),
        ("intent,message\nhours,Open?\n,Closed?", "Row 3 has a message but no intent"),
        ("intent,message\nhours,Hello, are you open?", "Row 2 has more cells"),
    ],
)
def test_the_bot_refuses_a_sheet_that_it_would_misread(folder, text, cause):
    (folder / "intents.csv").write_text(text)

    with pytest.raises(SystemExit, match=cause):
        read_sheet(folder / "intents.csv")
