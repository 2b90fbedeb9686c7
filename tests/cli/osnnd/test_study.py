import csv
import json
import sys
from html.parser import HTMLParser
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from osnnd.cli.osnnd import main
from osnnd.cli.osnnd.studies import ExperimentName
from osnnd.study.experiments import EXPERIMENTS
from tests.support import shared_file

X, y = make_blobs(120, n_features=3, centers=6, cluster_std=2.0, random_state=0)
NAMES = np.array(["unknown", "-1", "<script>alert(1)</script>", "d", "e", "oos"])[y]


@pytest.fixture
def study(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, beside blobs.npz."""
    monkeypatch.chdir(tmp_path)
    np.savez("blobs.npz", X=X, y=NAMES, part=np.resize(["train", "test", "val"], 120), day=y * 0)

    def run(line, *more, expect=0):
        monkeypatch.setattr(sys, "argv", ["osnnd", "study", "--jobs=1", *line.split(), *more])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == expect, printed.err
        return printed

    return run


def results(printed):
    return json.loads(printed.out)["results"]


def raw_results():
    with Path("out/results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def no_matplotlib(monkeypatch):
    monkeypatch.delitem(sys.modules, "osnnd.study.report.plots", raising=False)
    monkeypatch.delattr("osnnd.study.report.plots", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path("out/report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_json_has_the_means_of_the_raw_results_even_without_matplotlib(study, no_matplotlib):
    printed = study("blobs.npz --methods osnn,tnn --search both --known 3,5,6 --out out --json")

    assert [(r["known_classes"], r["method"], r["search"]) for r in results(printed)] == [
        (known, *entry)
        for known in (3, 5)
        for entry in [("osnn", None), ("tnn", "open"), ("tnn", "closed")]
    ]
    draws = [r for r in raw_results() if (r["method"], r["known_classes"]) == ("osnn", "3")]
    for measure in ("na", "aks", "aus", "osfm_macro", "osfm_micro"):
        mean = sum(float(draw[measure]) for draw in draws) / 3
        assert results(printed)[0][measure] == pytest.approx(mean)
    assert "skipped 6 known classes" in printed.err
    assert "always unknown, by its label: oos" in printed.err
    assert '"osnnd[plot]"' in printed.err
    assert "NA by known classes" in Page().text


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_the_terminal_the_csv_the_plot_and_the_page(study):
    name = '=1+1 <b onclick="x">$\\nope$ 猫\x1b[2J'
    Path("blobs.npz").rename(f"{name}.npz")

    printed = study("--experiment openness --methods osnn,nn --out out", f"{name}.npz")

    page = Page()
    assert name in page.text
    assert "<script>alert(1)</script>" in page.text
    assert not page.tags & {"script", "b"}
    assert [link[:22] for link in page.links] == ["data:image/png;base64,"]
    assert raw_results()[0]["dataset"] == f"'{name}"
    assert "\x1b" not in printed.out + printed.err


def test_the_table_shows_each_count_and_several_sets_are_pooled(study):
    Path("other").mkdir()
    np.savez("other/blobs.npz", X=-X, y=y)

    lines = study("blobs.npz other/blobs.npz --methods osnn,nn --known 3,4").out.splitlines()

    assert lines[1].split()[:4] == ["method", "3", "4", "mean"]
    assert lines[5].startswith("other/blobs.npz: NA")
    assert next(line for line in lines[10:] if line.startswith("nn")).endswith("ww")  # on AUS


def test_the_intent_protocol_uses_the_sets_own_split(study, no_matplotlib):
    study("blobs.npz --experiment intent --methods osnn --split part --draws 1 --out out")

    assert [(r["known_classes"], r["test_rows"]) for r in raw_results()] == [
        ("2", "40"),
        ("4", "40"),
    ]


def test_priors_add_a_row_beside_the_plain_one(study):
    Path("priors.json").write_text(json.dumps({name: len(name) ** 3 for name in NAMES}))

    plain, weighted = results(
        study("blobs.npz --methods pi-osvm --priors priors.json --known 3 --draws 1 --json")
    )

    assert (plain["variant"], weighted["variant"]) == (None, "priors")
    assert plain["na"] != weighted["na"]


def test_regions_show_which_methods_are_bounded(study):
    osnn, nn = results(study("--experiment regions --methods osnn,nn --out out --json"))

    assert (osnn["aus"], nn["aus"]) == (1, 0)
    assert Path("out/plot-1.png").read_bytes().startswith(b"\x89PNG")


def test_surfaces_show_pi_svm_rejecting_what_the_binary_svm_accepts(study):
    _, svm, pi_svm, *_ = results(study("--experiment surfaces --out out --json"))

    assert svm["aus"] < 0.1
    assert pi_svm["aus"] > 0.9
    assert len(Page().links) == 2


def test_every_experiment_can_be_asked_for():
    assert set(get_args(ExperimentName)) == {*EXPERIMENTS, "regions", "surfaces"}


def test_rows_of_one_group_leave_nothing_to_test_on(study):
    printed = study("blobs.npz --group day --methods osnn --known 3 --json")

    assert results(printed)[0]["na"] is None
    assert "No row is left to test on" in printed.err


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("", 2, "at least one file"),
        ("blobs.npz --known 3,x", 2, "whole numbers"),
        ("blobs.npz --target-aus 1", 2, "below 1"),
        ("blobs.npz --target-aus .9 --target-aks .9", 2, "only one"),
        ("blobs.npz --max-distance nan", 2, "a number of at least 0"),
        ("blobs.npz --methods pisvm", 1, "Did you mean 'pi-svm'"),
        ("blobs.npz --known 1,6", 1, "smaller one with --known"),
        ("blobs.npz --known 5 --unknown-label d --unknown-label e", 1, "only 4 can be known"),
        ("blobs.npz --split day", 1, "some rows train and some test"),
        ("blobs.npz --priors english", 1, "no prior is given for -1"),
        ("blobs.npz --priors blobs.npz", 1, "a number above 0"),
        ("blobs.npz --out blobs.npz", 1, "Cannot write in blobs.npz"),
    ],
)
def test_bad_input_is_refused_with_its_cause(study, line, code, message):
    assert message in study(line, expect=code).err


def test_letter_lands_near_the_published_figures(study):
    line = "--methods osnn,evm --known 6 --draws 3 --test-rows 100 --json"

    osnn, evm = results(study(line, str(shared_file("data/letter.npz"))))

    assert evm["na"] == pytest.approx(0.889, abs=0.04)
    assert osnn["aus"] > 0.85


def test_the_scaling_sees_no_test_row_unless_the_papers_protocol_is_asked_for(study):
    part = np.resize(["train", "test"], 120)
    np.savez("plain.npz", X=X, y=y, part=part)
    np.savez("wild.npz", X=np.r_[X, [[1e6, 0, 0]]], y=[*y, "oos"], part=[*part, "test"])

    def aks(name, *flags):
        printed = study(f"{name}.npz --split part --methods nn --known 5 --json", *flags)
        return results(printed)[0]["aks"]

    assert aks("wild") == aks("plain") > aks("wild", "--paper-scaling")
