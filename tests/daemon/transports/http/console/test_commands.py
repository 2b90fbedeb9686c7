"""The commands and keys that the pages rest on, as `osnnctl` and Python give them."""

import json
import signal

import pytest
from typer.testing import CliRunner

from osnnd.cli.osnnctl import app
from osnnd.client import Control
from tests.daemon.transports.http.console.rig import ROWS, around, gallery
from tests.support import CENTRES, FAR


def ctl(daemon, *arguments):
    result = CliRunner().invoke(app, ["--control", daemon.control, *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_classes_are_searched_and_paged(site):
    site.daemon.ask("enroll", **{"class": "T"}, x=around(FAR, 2))

    found = ctl(site.daemon, "classes", "t", "--limit", 2, "--json")

    assert found["total"] == 3
    assert [(one["class"], one["rows"]) for one in found["classes"]] == [("T", 2), ("ant", ROWS)]
    assert "Listed 1 of 4" in ctl(site.daemon, "classes", "--offset", 3)


def test_groups_are_paged_and_members_enrolled_by_serial_though_their_ids_repeat(site):
    rows = [FAR] * 8 + [[-400, -400]] * 6
    site.call("/v1/classify", {"x": rows, "ids": ["same"] * 14, "metas": list(range(14))})

    (group,) = ctl(site.daemon, "groups", "--offset", 1, "--latest", 2, "--json")["groups"]
    chosen = group["members"][0]["serial"]
    ctl(site.daemon, "enroll", "dana", "--group", group["group"], "--serial", chosen)

    assert (group["kept"], len(group["members"])) == (6, 2)
    assert [row["meta"] for row in site.daemon.ask("rows", **{"class": "dana"})["rows"]] == [12]


def test_a_dry_run_of_a_threshold_changes_nothing_and_foretells_the_real_one(site):
    preview = ctl(site.daemon, "threshold", 0.02, "--dry-run", "--json")["preview"]
    assert "Nothing was changed" in ctl(site.daemon, "threshold", 0.02, "--dry-run")
    assert site.daemon.ask("status")["model"] == gallery().id

    done = site.daemon.ask("threshold", value=0.02)

    assert done["expected"] == preview["expected"]
    assert site.daemon.ask("rollback", undo=gallery().id)["code"] == "superseded"
    assert ctl(site.daemon, "rollback", "--undo", done["model"], "--json")["model"] == gallery().id


def test_drift_gives_so_many_reports_with_the_intervals_that_they_had(site):
    for number in range(4):  # a swap brings a report
        site.call("/v1/classify", {"x": CENTRES["ant"], "truth": "bee" if number else "ant"})
        last = site.daemon.ask("status")["drift"]
        site.daemon.ask("threshold", value=0.5 + number / 10)

    windows = ctl(site.daemon, "drift", "--points", 2, "--json")["windows"]

    assert len(windows) == 2
    assert windows[-1]["intervals"]["aks"] == pytest.approx(last["intervals"]["aks"])
    assert ctl(site.daemon, "drift", "--since", "2100-01-01", "--json")["windows"] == []


def test_review_needs_recent_while_learning_is_off(site):
    site.call("/v1/classify", {"x": around(FAR, 2), "ids": ["a", "b"], "truths": [False, None]})

    assert site.daemon.ask("review")["code"] == "bad_config"
    assert [r["id"] for r in ctl(site.daemon, "review", "--recent", "--json")["results"]] == ["b"]


def test_a_truth_that_is_taken_back_is_neither_measured_nor_learnt(new_daemon):
    daemon = new_daemon(gallery(), learn__from_truth=True).start()
    daemon.reload(gallery("ant bee dog"), "shadow")
    daemon.sender().send(x=[3.0, 1.0], id="slip", truth="ant")
    daemon.status_when(lambda status: status["shadow"]["known_truths"])
    assert daemon.ask("learn", action="now")["learn"]["rows"] == 1

    ctl(daemon, "retract", "slip", "--source", "cam")

    status = daemon.ask("status")
    sides = status["drift"], status["shadow"], *status["shadow"]["same_rows"].values()
    assert [side["known_truths"] for side in sides] == [0] * 4
    assert daemon.ask("retract", source="cam", id="slip")["code"] == "not_found"
    assert daemon.ask("learn", action="now")["learn"]["rows"] == 0
    assert daemon.ask("console")["code"] == "bad_config"
    daemon.stop(signal.SIGKILL)
    with Control(daemon.start().control) as control:
        assert control.status()["feedback"]["pending"] == 1
        assert control.feedback([("cam", "slip", "bee")])["corrected"] == 0
