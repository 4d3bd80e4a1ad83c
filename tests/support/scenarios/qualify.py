"""Runs `fanfare qualify` on two hosts, and holds its report to what it promises."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.support.harness import Host, Process
from tests.support.harness.host import Word
from tests.support.scenarios.command import FANFARE

# IPv4; MAC addresses, GUIDs, GIDs and IPv6; and the same without separators.
ADDRESS = r"\d+\.\d+\.\d+\.\d+|[0-9a-fA-F]*:[0-9a-fA-F]*:|\b(?=\d*[a-f])[0-9a-f]{12,}\b"


def start(host: Host, config: Path, *options: Word) -> Process:
    return host.start(FANFARE, "qualify", "--config", config, "--yield", "--duration", "50ms", *options)


def report_of(process: Process, status: int, secrets: Sequence[str] = ()) -> Any:
    """Fails if the report has an address, or one of `secrets` as a word."""
    text = process.finish(status, timeout=240).stdout.decode("ascii")
    leaks = re.findall("|".join([ADDRESS, *(rf"\b{re.escape(secret)}\b" for secret in secrets)]), text)
    if leaks:
        raise AssertionError(f"the report gives away {leaks}:\n{text}")
    return json.loads(text)


def expect_pass(hosts: Sequence[Host], config: Path, *options: Word, secrets: Sequence[str] = ()) -> Any:
    """Returns the report, which must be the same on both hosts."""
    first, second = [report_of(process, 0, secrets) for process in [start(host, config, *options) for host in hosts]]
    if first != second or not first["passed"]:
        raise AssertionError(f"the reports differ, or failed:\n{first}\n{second}")
    return first
