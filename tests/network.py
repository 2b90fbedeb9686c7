"""Run a command where the only network is loopback, and no process can outlive it."""

import shutil
import subprocess

import pytest

_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def can_be_private():
    tools = all(map(shutil.which, ("unshare", "ip")))
    return tools and not subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode


def privately(*command):
    return [*_UNSHARE, "sh", "-c", 'ip link set lo up && "$@"; exit', "sh", *map(str, command)]


def is_private():
    links = subprocess.check_output(["ip", "-oneline", "link", "show", "up"], text=True)
    return [line.split()[1] for line in links.splitlines()] == ["lo:"]


def run_privately(*command, **options):
    """Returns what it printed. Skips the test where that cannot be done."""
    if not can_be_private():
        pytest.skip("a network namespace cannot be made here")
    result = subprocess.run(privately(*command), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
