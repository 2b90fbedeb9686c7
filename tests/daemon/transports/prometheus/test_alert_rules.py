"""Each shipped rule fires and clears in Prometheus's own engine, on series a minute apart."""

import json
import re
import shutil
import subprocess

import pytest

from tests.support import ROOT

RULES = ROOT / "configs/alerts.yml"
UP = 'up{job="osnnd"}'
ALARM = "0x4 1x19 0x40"
RISE = "0x4 60+60x19 1200x40"
# In each case all is well until minute 4, wrong until minute 24, and well again after that.
CASES = [
    ("OsnndDown", {UP: "1x4 0x19 1x40"}),
    ("OsnndNotScraped", {UP: "1x4 stale _x19 1x40"}),
    ("OsnndAccuracyFell", {'osnnd_alarm{measure="aks"}': ALARM}),
    ("OsnndAccuracyFell", {'osnnd_alarm{measure="aus",source="a"}': ALARM}),
    ("OsnndInputShifted", {'osnnd_alarm{measure="ratio"}': ALARM}),
    ("OsnndInputShifted", {'osnnd_alarm{measure="unknown_share",source="a"}': ALARM}),
    ("OsnndLearningPaused", {'osnnd_alarm{measure="learning"}': ALARM}),
    ("OsnndSourceSilent", {'osnnd_alarm{measure="silence",source="a"}': ALARM}),
    ("OsnndLosingInput", {"osnnd_dropped_total": RISE, "osnnd_missed_total": "0x65"}),
    ("OsnndLosingInput", {"osnnd_dropped_total": "0x65", "osnnd_missed_total": RISE}),
    (
        "OsnndInvalidInput",
        {'osnnd_invalid_total{code="not_finite"}': RISE, "osnnd_classified_total": "0+600x65"},
    ),
    ("OsnndLosingEvents", {'osnnd_events_dropped_total{output="journal"}': RISE}),
    ("OsnndBlocked", {"osnnd_blocked": ALARM}),
]


def assert_firing(folder, cases):
    """A case is some series, and the one alert or None that fires at each of some minutes."""

    def expect(minute, alert):
        return {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
        }

    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": s, "values": v} for s, v in ({UP: "1x65"} | given).items()],
            "promql_expr_test": [expect(*pair) for pair in firing.items()],
        }
        for given, firing in cases
    ]
    (folder / "tests.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    promtool = shutil.which("promtool") or pytest.skip("promtool is not installed")
    result = subprocess.run(
        [promtool, "test", "rules", folder / "tests.yml"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_rule_fires_alone_and_clears(folder):
    assert_firing(folder, [(given, {4: None, 20: alert, 45: None}) for alert, given in CASES])


def test_a_restart_does_not_pass_for_the_end_of_an_alarm_but_the_end_shows_at_once(folder):
    """A failed scrape marks each of the daemon's series as stale."""
    cases = [
        (dict.fromkeys(given, "1x4 stale _ 1 0"), {5: alert, 6: alert, 7: alert, 8: None})
        for alert, given in CASES
        if ALARM in given.values() and alert != "OsnndBlocked"
    ]

    assert len(cases) == 6
    assert_firing(folder, cases)


def test_every_rule_has_a_case_here_and_advice_in_the_guide():
    shipped = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    guide = (ROOT / "docs/guides/respond-to-alarms.md").read_text()

    assert shipped == {alert for alert, _ in CASES} == set(re.findall(r"`(Osnnd\w+)`", guide))
