"""The manual's commands run, its links lead somewhere, and the help has examples."""

import os
import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import typer
from sklearn.datasets import load_digits
from typer.testing import CliRunner

from osnnd.cli import osnnctl, osnnd
from osnnd.model import fit, save
from tests.network import run_privately
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def follow(page, folder, python_prelude=""):
    """Run its shell and Python blocks in order, on the default ports of a private network."""
    steps = ["set -e"]
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            steps.append(f"python - <<'END'\n{python_prelude}\n{code}END")
        elif language == "sh" and not code.startswith(("tools/", "pip ")):
            steps.append(code)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path}
    return run_privately("bash", "-c", "\n".join(steps), cwd=folder, env=environment, timeout=170)


def test_the_tutorial_ends_with_the_stranger_recognised(folder):
    shown = follow(ROOT / "docs/tutorial.md", folder)

    assert "'matched': 1" in shown
    recognised = CliRunner().invoke(
        osnnd.app, ["predict", str(folder / "taught.osnn"), str(folder / "tuesday.npz")]
    )
    labels = np.array([line.split(",")[0] for line in recognised.stdout.splitlines()[1:]])
    assert np.mean(labels[np.load(folder / "tuesday.npz")["y"] == 7] == "7") > 0.5


def test_the_readme_works_on_the_files_that_it_names(folder):
    X, y = load_digits(return_X_y=True)
    np.savetxt(folder / "train.csv", np.c_[X, y][:300], "%d", ",")
    np.savetxt(folder / "test.csv", np.c_[X, y][300:400], "%d", ",")
    save(fit(X[:500], y[:500].astype(str).tolist())[0], folder / "better.osnn")

    shown = follow(ROOT / "README.md", folder, f"embedding = {X[3].tolist()}")

    assert shown.splitlines()[-1] == "3"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert heading in anchors, f"{target}#{heading}"


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in PAGES[0].read_text()
    ] == []


@pytest.mark.parametrize("program", [osnnd, osnnctl])
def test_every_help_has_an_example(program):
    for words in [[], *([name] for name in typer.main.get_command(program.app).commands)]:
        shown = CliRunner().invoke(program.app, [*words, "--help"]).stdout
        assert re.search(r"Example: osnn", shown), words


def test_the_samples_can_be_printed():
    def sample(name):
        return CliRunner().invoke(osnnd.app, ["sample", name]).stdout

    assert tomllib.loads(sample("config"))["input"]["bind"] == ["tcp://127.0.0.1:5555"]
    assert ["Type=notify" in sample(name) for name in ("unit", "user-unit")] == [True, True]
    assert "osnnd_alarm" in sample("alerts")
