"""Start a daemon from a process that has already imported it.

It is still a process of its own, but starts in a tenth of the time. A test that gives a prefix or
an option for `Popen` gets the installed program, as do the manual's examples.
"""

import multiprocessing.forkserver
import os
import subprocess
import sys
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")


def start_server():
    """Call it before a test changes TMPDIR, where the server has its socket."""
    _CONTEXT.set_forkserver_preload(["tests.preloaded"])
    multiprocessing.forkserver.ensure_running()


class ForkedDaemon:
    """As much of `Popen` as the tests use."""

    def __init__(self, arguments):
        ours, its = _CONTEXT.Pipe(duplex=False)
        place = dict(os.environ), Path.cwd()
        self._process = _CONTEXT.Process(target=_run, args=(arguments, its, *place))
        with ours, its:
            self._process.start()
            self.stderr = os.fdopen(os.dup(ours.fileno()))
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def wait(self, timeout):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("osnnd", timeout)
        return self.poll()


def _run(arguments, stderr, environment, folder):
    from osnnd.cli.osnnd import main

    os.dup2(stderr.fileno(), sys.stderr.fileno())
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.argv[1:] = arguments
    main()
