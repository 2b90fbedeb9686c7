"""The manual's examples run, its reference agrees with the code, and its links lead somewhere."""

import inspect
import json
import os
import re
import shutil
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.datasets import load_digits
from typer.testing import CliRunner

from osnnd import client, core, study
from osnnd.cli import osnnctl, osnnd
from osnnd.config.notify import Webhook
from osnnd.config.schema import Config
from osnnd.model import fit, save
from osnnd.wire.commands import COMMANDS
from tests.network import run_privately
from tests.support import ROOT
from tools import reference_pages
from tools.reference_pages import PROGRAMS

DOCS = ROOT / "docs"
README, INDEX, TUTORIAL = ROOT / "README.md", DOCS / "README.md", DOCS / "tutorial.md"
GUIDES, REFERENCE = sorted(DOCS.glob("guides/*.md")), sorted(DOCS.glob("reference/*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"(?ms)^(?:<!-- not run: needs ([^\n]*) -->\n)?```(\w*)\n(.*?)^```")
# What a block may need that a test lacks, and a sign that the block really needs it.
NEEDS = {
    "root": "useradd ",
    "systemd": "systemctl ",
    "a Ray cluster": "ray start ",
    "the checkout": "tools/",
    "a container engine": "docker compose ",
    "the internet": "/requirements.txt",
}
# It needs photos and a video, so test_door_example.py runs it.
DOOR_GUIDE = DOCS / "guides/door-camera.md"
# It needs a sentence embedder, so test_examples.py runs it.
BOT_GUIDE = DOCS / "guides/support-bot.md"
# A guide that links to this step of the tutorial expects the daemon that it starts.
SERVING_STEP = "tutorial.md#3-serve-the-model"


class Block(NamedTuple):
    """A fenced block. `needs` is empty unless the page marks it as not run."""

    needs: str
    language: str
    code: str


def blocks(page):
    return [Block(*found) for found in BLOCK.findall(page.read_text())]


def examples(page):
    return [b for b in blocks(page) if b.language in ("sh", "python") and not b.needs]


def prose(page):
    return BLOCK.sub("", page.read_text())


def name_of(page):
    return str(page.relative_to(ROOT))


def run(steps, folder, python_prelude=""):
    """Run blocks in one shell, on the default ports of a private network."""
    script = ["set -e -o pipefail"]
    for _, language, code in steps:
        script.append(code if language == "sh" else f"python <<'END'\n{python_prelude}\n{code}END")
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return run_privately("bash", "-c", "\n".join(script), cwd=folder, env=environment, timeout=170)


def assert_shows_its_output(page, printed):
    """Each line of the page's `text` blocks was printed, though decimals may differ."""

    def lines(text):
        return {" ".join(re.sub(r"\d\.\d+", "#", line).split()) for line in text.splitlines()}

    shown = "".join(block.code for block in blocks(page) if block.language == "text")
    assert lines(shown) <= lines(printed), printed


@pytest.fixture(scope="module")
def tutorial_files(tmp_path_factory):
    """What the tutorial has made before it starts its daemon."""
    made = tmp_path_factory.mktemp("tutorial")
    run(examples(TUTORIAL)[:2], made)
    return made


def test_the_tutorial_ends_with_the_stranger_recognised(tutorial_files, folder):
    shutil.copytree(tutorial_files, folder, dirs_exist_ok=True)

    printed = run(examples(TUTORIAL)[2:], folder)

    assert_shows_its_output(
        TUTORIAL, printed + osnnd_prints("evaluate", folder, "digits", "monday")
    )
    answers = osnnd_prints("predict", folder, "taught", "tuesday").splitlines()[1:]
    labels = np.array([line.split(",")[0] for line in answers])
    assert np.mean(labels[np.load(folder / "tuesday.npz")["y"] == 7] == "7") > 0.5


def osnnd_prints(command, folder, model, data):
    files = [f"{folder}/{model}.osnn", f"{folder}/{data}.npz"]
    return CliRunner().invoke(osnnd.app, [command, *files]).stdout


@pytest.mark.parametrize(
    "page",
    [p for p in GUIDES + REFERENCE if examples(p) and p not in (DOOR_GUIDE, BOT_GUIDE)],
    ids=name_of,
)
def test_the_examples_run_in_the_tutorials_folder(page, tutorial_files, folder):
    shutil.copytree(tutorial_files, folder, dirs_exist_ok=True)
    serve = [examples(TUTORIAL)[2]] if SERVING_STEP in page.read_text() else []

    assert_shows_its_output(page, run(serve + examples(page), folder))


def test_the_readme_works_on_the_files_that_it_names(folder):
    X, y = load_digits(return_X_y=True)
    np.savetxt(folder / "train.csv", np.c_[X, y][:300], "%d", ",")
    np.savetxt(folder / "test.csv", np.c_[X, y][300:400], "%d", ",")
    save(fit(X[:500], y[:500].astype(str).tolist())[0], folder / "better.osnn")
    (folder / "vector.json").write_text(json.dumps({"x": X[4].tolist()}))

    printed = run(examples(README), folder, f"embedding = {X[3].tolist()}")

    assert re.search(r'(?m)^3\n\{"ok":true,.*"label":"4"', printed)


def test_every_block_of_the_tutorial_and_the_guides_is_of_a_kind_that_is_checked():
    languages = {block.language for page in (TUTORIAL, *GUIDES) for block in blocks(page)}

    assert languages <= {"sh", "python", "text", "toml"}


def test_only_a_few_blocks_are_not_run_and_each_needs_what_it_says():
    marked = [block for page in PAGES for block in blocks(page) if block.needs]

    assert [block for block in marked if NEEDS[block.needs] not in block.code] == []
    assert len(marked) <= 8


def test_every_toml_block_is_a_valid_configuration():
    found = [block.code for page in PAGES for block in blocks(page) if block.language == "toml"]

    assert found
    for code in found:
        Config.model_validate(tomllib.loads(code))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_commands_that_a_page_mentions_exist_with_their_options(page):
    unrun = [line for block in blocks(page) if block.needs for line in block.code.splitlines()]
    for text in re.findall(r"`([^`]+)`", prose(page)) + unrun:
        if called := re.match(r"(osnnd|osnnctl) ([a-z]+)(.*)", text):
            command = PROGRAMS[called[1]].commands[called[2]]
            options = {name for one in command.params for name in one.opts + one.secondary_opts}
            assert set(re.findall(r" (--[\w-]+)", called[3])) <= options, text


@pytest.mark.parametrize("page", reference_pages.PAGES, ids=name_of)
def test_the_generated_reference_is_current(page):
    assert page.read_text() == reference_pages.current_text(page), "Run tools/reference."


def test_the_reference_describes_every_configuration_key():
    expected = set()
    for name, value in (Config().model_dump() | {"webhook": Webhook.model_fields}).items():
        expected |= {f"{name}.{key}" for key in value} if isinstance(value, dict) else {name}
    page = (DOCS / "reference/configuration.md").read_text()

    assert set(re.findall(r"(?m)^- `([\w.]+)`: \S", page)) == expected


def table(page, first_heading):
    """The quoted names in each cell of each row of one of a reference page's tables."""
    text = (DOCS / "reference" / page).read_text().split(f"| {first_heading} |")[1]
    rows = text.split("\n\n")[0].splitlines()[2:]
    return [[re.findall(r"`([^`]+)`", cell) for cell in row.split("|")[1:-1]] for row in rows]


def test_the_reference_lists_every_request_with_its_keys():
    listed = {name: {*keys, "deadline"} for [name], keys in table("control.md", "Request")}

    assert listed == {
        name: {field.alias or key for key, field in request.model_fields.items()}
        for name, request in COMMANDS.items()
    }


def test_the_reference_lists_the_estimators_parameters_with_their_defaults():
    listed = {name: default for [name], [default], _ in table("python.md", "Parameter")}
    parameters = inspect.signature(core.OSNN).parameters

    assert listed == {name: repr(p.default).replace("'", '"') for name, p in parameters.items()}


@pytest.mark.parametrize("package", [core, client, study])
def test_the_reference_names_everything_public(package):
    text = "".join(page.read_text() for page in REFERENCE)

    assert [name for name in package.__all__ if not re.search(rf"\b{name}\b", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", prose(linked))
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert heading in anchors, f"{target}#{heading}"


def test_the_pages_that_other_files_name_exist():
    files = [*ROOT.glob("configs/*"), *ROOT.glob("systemd/**/*.service")]
    files += [*ROOT.glob("osnnd/**/*.py"), *ROOT.glob("tools/**/*.py")]
    named = {path for file in files for path in re.findall(r"docs/[\w/-]+\.md", file.read_text())}

    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_index_lists_every_page():
    linked = {DOCS / target for target in re.findall(r"\]\(([^)]+)\)", INDEX.read_text())}

    assert set(DOCS.rglob("*.md")) - linked == {INDEX}


@pytest.mark.parametrize("page", [README, INDEX, TUTORIAL, *GUIDES, *REFERENCE], ids=name_of)
def test_a_page_defines_each_measure_where_it_first_uses_it(page):
    """A definition sets its term in bold."""
    text = re.sub(r"`[^`]*`", "", prose(page))
    for measure in ("AKS", "AUS", "NA"):
        if first := re.search(rf"(\*\*)?\b{measure}\b", text):
            assert first[1], measure


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_help_has_an_example(name):
    app = {"osnnd": osnnd.app, "osnnctl": osnnctl.app}[name]
    for words in [[], *([word] for word in PROGRAMS[name].commands)]:
        assert "Example: osnn" in CliRunner().invoke(app, [*words, "--help"]).stdout, words


def test_the_samples_can_be_printed():
    def sample(name):
        return CliRunner().invoke(osnnd.app, ["sample", name]).stdout

    assert tomllib.loads(sample("config"))["input"]["bind"] == ["tcp://127.0.0.1:5555"]
    assert ["Type=notify" in sample(name) for name in ("unit", "user-unit")] == [True, True]
    assert "osnnd_alarm" in sample("alerts")
