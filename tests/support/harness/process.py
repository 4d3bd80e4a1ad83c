"""A program running on a test host, and waiting on conditions."""

import abc
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

# Reached only when a test fails, so it allows for emulation on a busy machine.
PATIENCE = 90.0

# Prefixes a command so that it cannot outlive this program, even one that is killed.
DIES_WITH_US = ["setpriv", "--pdeathsig", "KILL"]

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Returns the first true value of `condition`, or fails the test."""
    deadline = time.monotonic() + timeout
    pause = 0.001
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(2 * pause, 0.02)
    return value


def call(*command: str, stdin: str = "") -> str:
    """Runs a set-up command outside every host, and returns its output."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"`{shlex.join(command)}` failed: {done.stderr}{stdin}")
    return done.stdout


class Process(abc.ABC):
    """Its output goes to files, so it never waits for the test to read, and the test may look at any time."""

    pid: int  # As its own host numbers it.

    def __init__(self, host: str, command: Sequence[str], files: Path) -> None:
        self.title = f"{host}$ {shlex.join(command)}"
        self.stdout_path = files.with_suffix(".out")
        self.stderr_path = files.with_suffix(".err")
        self.stdout_path.touch()
        self.stderr_path.touch()

    @abc.abstractmethod
    def poll(self) -> int | None:
        """The exit status, or None while it runs. Death by a signal is 128 plus its number, as in a shell."""

    @abc.abstractmethod
    def signal(self, number: signal.Signals) -> None:
        """Returns once the signal is sent. Does nothing if the process has ended."""

    @property
    def stdout(self) -> bytes:
        return self.stdout_path.read_bytes()

    @property
    def stderr(self) -> str:
        return self.stderr_path.read_text(errors="replace")

    def wait(self, timeout: float = PATIENCE) -> int:
        wait_until(lambda: self.poll() is not None, f"the end of {self.title}", timeout)
        status = self.poll()
        assert status is not None
        return status

    def finish(self, status: int = 0, timeout: float = PATIENCE) -> "Process":
        """Waits for the end, and fails the test unless it has this exit status."""
        if self.wait(timeout) != status:
            raise AssertionError(f"expected exit status {status} from {self.describe()}")
        return self

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.wait()

    def wait_for(self, pattern: str, times: int = 1, timeout: float = PATIENCE) -> re.Match[str]:
        """Waits until a regular expression has matched standard error that many times. `^` and `$` match at lines."""
        return self._wait_for_match(lambda: self.stderr, pattern, times, timeout)

    def wait_for_stdout(self, pattern: str, times: int = 1, timeout: float = PATIENCE) -> re.Match[str]:
        return self._wait_for_match(lambda: self.stdout.decode(errors="replace"), pattern, times, timeout)

    def wait_for_bytes(self, count: int, timeout: float = PATIENCE) -> None:
        """Waits until standard output holds at least `count` bytes."""
        self.wait_until(lambda: self.stdout_path.stat().st_size >= count, f"{count} bytes of output", timeout)

    def wait_until(self, condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
        """Like the function `wait_until`, but fails at once if the process ends first."""

        def met() -> T | None:
            ended = self.poll() is not None
            value = condition()
            if ended and not value:
                raise AssertionError(f"ended before {what}: {self.describe()}")
            return value

        return wait_until(met, f"{what} from {self.title}", timeout)

    def describe(self) -> str:
        status = self.poll()
        state = "running" if status is None else f"exit status {status}"
        output = self.stdout
        tail = output[-3000:].decode(errors="replace")
        shown = tail if len(output) < 20000 and tail.replace("\n", "").isprintable() else ""
        return f"{self.title}\n[{state}; {len(output)} bytes of output]\n{shown}{self.stderr[-6000:]}"

    def _wait_for_match(self, text: Callable[[], str], pattern: str, times: int, timeout: float) -> re.Match[str]:
        def matches() -> list[re.Match[str]]:
            return list(re.finditer(pattern, text(), re.MULTILINE))[times - 1:]

        return self.wait_until(matches, f"match {times} of /{pattern}/", timeout)[0]
