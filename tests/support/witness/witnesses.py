"""Starts the self-checking publisher and subscriber of witness.cc, and reads their records."""

import json
import signal
from pathlib import Path
from typing import Any

from tests.support.harness import Host, Process

_PROGRAM = "tests/support/witness/witness"

MESSAGES_BEFORE_SUBSCRIBERS = 10  # As in witness.cc.

Record = dict[str, Any]


class Witness:
    def __init__(self, process: Process) -> None:
        self.process = process
        self._records: dict[str, list[Record]] = {}
        self._offset = 0

    def records(self, kind: str) -> list[Record]:
        with self.process.stdout_path.open("rb") as output:
            output.seek(self._offset)
            for line in output:
                if not line.endswith(b"\n"):
                    break
                record = json.loads(line)
                self._records.setdefault(record["kind"], []).append(record)
                self._offset += len(line)
        return self._records.get(kind, [])

    @property
    def messages(self) -> int:
        progress = self.records("progress")
        return int(progress[-1]["messages"]) if progress else 0

    def published(self, topic: str, unit: str) -> int:
        """A publisher's `messages` or `bytes` on one topic so far."""
        return next((record[unit] for record in reversed(self.records("published")) if record["channel"] == topic), 0)

    def wait_for_messages(self, more: int) -> None:
        target = self.messages + more
        self.process.wait_until(lambda: self.messages >= target, f"{more} more messages")

    def stop(self) -> None:
        """Fails the test if it saw a broken promise."""
        self.process.signal(signal.SIGINT)
        self.process.finish()


def publisher(host: Host, config: Path, seed: int, rate: int, *topics: str, subscribers: int = 1) -> Witness:
    """An odd seed mixes in messages of several packets. After ten messages, each topic waits for `subscribers`."""
    return Witness(host.start(_PROGRAM, "pub", config, seed, rate, subscribers, *topics))


def subscriber(host: Host, config: Path, *patterns: str, start: str = "live") -> Witness:
    process = host.start(_PROGRAM, "sub", config, start, *patterns)
    process.wait_for("^ready$")
    return Witness(process)
