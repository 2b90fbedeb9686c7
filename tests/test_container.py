"""What can be checked of the container with no engine: its files, and its commands."""

import json
import os
import re
import shlex
import sys
import tomllib
from pathlib import Path

from tests.network import run_privately
from tests.support import ROOT

CONTAINERFILE = (ROOT / "Containerfile").read_text()


def test_the_builder_gets_all_that_the_wheel_is_made_of_and_the_extras_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    included = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    extras = re.search(r"ARG EXTRAS=(.*)", CONTAINERFILE)[1].split(",")

    sent = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())

    assert set(sent) == {"osnnd", "pyproject.toml", project["project"]["readme"], *included}
    assert set(extras) <= project["project"]["optional-dependencies"].keys()


def test_the_health_check_fails_until_the_command_runs_and_a_stop_is_clean(folder):
    health, command = (shlex.join(json.loads(it)) for it in re.findall(r"CMD (.*)", CONTAINERFILE))
    script = f"""
        osnnd init camera > /dev/null
        {health} 2> /dev/null; echo $?
        {command} 2> log &
        osnnctl status --wait > /dev/null
        {health} > /dev/null; echo $?
        kill $!; wait $!; echo $?
    """
    bare = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "TMPDIR": str(folder)}

    assert run_privately("bash", "-c", script, cwd=folder, env=bare).split() == ["3", "0", "0"]
