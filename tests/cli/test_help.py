"""The list of commands, and their completion in a shell."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support import program, run
from tools.reference_pages import PROGRAMS


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_help_lists_each_command_once_under_a_job_and_cuts_no_sentence(name):
    listed = run(name, "--help").stdout.split("Show this message and exit.\n")[1]

    assert re.findall(r"(?m)^  (\w+) ", listed) == list(PROGRAMS[name].commands)
    assert 3 <= len(headings := re.findall(r"(?m)^\w.*:$", listed)) == len(set(headings))
    assert "..." not in listed


@pytest.mark.parametrize(
    ("line", "offered"),
    [("osnnctl ro", ["rows", "rollback"]), ("osnnd fit --met", ["--metric", "--meta"])],
)
def test_bash_completes_commands_and_options(line, offered):
    name, last = line.split()[0], len(line.split()) - 1
    script = f"""
        eval "$({name} --show-completion)"
        COMP_WORDS=({line}) COMP_CWORD={last}
        _{name}_completion {name}
        echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(program(name)).parent}:{os.environ['PATH']}"

    printed = subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path})

    assert sorted(printed.decode().split()) == sorted(offered)
