"""What namespaces and guests have in common, so that one test runs on either."""

import abc
import itertools
import json
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.support.harness.process import PATIENCE, Process, call
from tests.support.harness.switch import Direction, Network, Rule

Word = str | int | Path


class Port(abc.ABC):
    """A host's link to one network, and everything that can go wrong with it."""

    def __init__(self, host: "Host", network: Network) -> None:
        self.host = host
        self.network = network
        self.interface = f"eth{network.index}"
        self.address = f"{network.prefix}.{host.number}"
        self.mac = f"02:00:00:00:{network.index + 1:02x}:{host.number:02x}"
        self.switch_port = network.new_switch_port()
        self._rules: list[Rule] = []
        self._narrowed: Direction | None = None
        self._down = False
        self._unplugged = False
        self._removed = False

    def lose(self, percent: float, direction: Direction = Direction.BOTH) -> Rule:
        """Drops IP packets at random. ARP is spared, since the kernel takes a second to repeat it."""
        return self.blackhole(direction, f"ether type ip numgen random mod 10000 < {round(percent * 100)}")

    def blackhole(self, direction: Direction = Direction.BOTH, match: str = "") -> Rule:
        """Silently drops every packet, or those that match an nftables expression. The link stays up."""
        self._rules.append(Rule(self.switch_port, direction, match, drop=True))
        return self._rules[-1]

    def count(self, direction: Direction = Direction.BOTH, match: str = "") -> Rule:
        self._rules.append(Rule(self.switch_port, direction, match, drop=False))
        return self._rules[-1]

    def narrow(self, megabits: int, queue_bytes: int, direction: Direction = Direction.IN) -> None:
        """Limits one direction's rate: in at the switch's port, which drops past its queue, or out at the host."""
        self._narrowed = direction
        self._set_queue("add", "tbf", "rate", f"{megabits}mbit", "burst", "32k", "limit", str(queue_bytes))

    @property
    def overflows(self) -> int:
        """How many packets the queue of a narrowed port has dropped. Assert on it, as on a rule's `packets`."""
        return int(json.loads(self._tc("-json", "-stats", "qdisc", "show", "root"))[0]["drops"])

    def widen(self) -> None:
        self._set_queue("delete")
        self._narrowed = None

    def down(self) -> None:
        """As an administrator would take it down."""
        self._set_link("down")
        self._down = True

    def up(self) -> None:
        self._set_link("up")
        self._down = False

    def unplug(self) -> None:
        """Pulls the cable: the interface stays up and loses its carrier."""
        self._set_carrier(False)
        self._unplugged = True

    def plug(self) -> None:
        self._set_carrier(True)
        self._unplugged = False

    def remove_device(self) -> None:
        """In a namespace this deletes the interface; in a guest, the HCA on it."""
        self._removed = True
        self._delete_device()

    def add_device(self) -> None:
        """Brings it back with the same name and addresses, and a new index."""
        self._create_device()
        self._removed = False

    def heal(self) -> None:
        while self._rules:
            self._rules.pop().lift()
        if self._narrowed:
            self.widen()
        if self._removed:
            self.add_device()
        if self._unplugged:
            self.plug()
        if self._down:
            self.up()

    def _set_queue(self, verb: str, *queue: str) -> None:
        self._tc("qdisc", verb, "root", after=queue)

    def _tc(self, *words: str, after: Sequence[str] = ()) -> str:
        if self._narrowed is Direction.IN:
            return call("tc", *words, "dev", self.switch_port, *after)
        return self.host.run("tc", *words, "dev", self.interface, *after)

    @abc.abstractmethod
    def _set_link(self, state: str) -> None: ...

    @abc.abstractmethod
    def _set_carrier(self, present: bool) -> None: ...

    @abc.abstractmethod
    def _create_device(self) -> None: ...

    @abc.abstractmethod
    def _delete_device(self) -> None: ...


class Host(abc.ABC):
    """Has its own network stack, host name and /dev/shm. It sees this machine's files, and can write the lab's."""

    ports: Sequence[Port]

    def __init__(self, name: str, number: int, directory: Path) -> None:
        self.name = name
        self.number = number
        self.processes: list[Process] = []
        self._directory = directory / name
        self._directory.mkdir()
        self._serials = itertools.count(1)

    def start(self, *command: Word, stdin: Path = Path("/dev/null"), env: Mapping[str, str] | None = None) -> Process:
        """Starts a program in the test's working directory. The lab kills it, if need be, when the test ends."""
        process = self._spawn([str(word) for word in command], stdin, env or {}, self._new_files())
        self.processes.append(process)
        return process

    def run(self, *command: Word, env: Mapping[str, str] | None = None, timeout: float = PATIENCE) -> str:
        """Runs a program that must succeed, and returns its standard output."""
        process = self.start(*command, env=env).finish(timeout=timeout)
        self.processes.remove(process)
        return process.stdout.decode(errors="replace")

    def make_pipe(self) -> Path:
        """A named pipe between two of its processes."""
        path = Path("/dev/shm", f"pipe{next(self._serials)}")
        self.run("mkfifo", path)
        return path

    def reset(self) -> None:
        """Kills its processes and undoes its faults."""
        # All at once, since one may be unable to die before another: deleting an HCA waits for its users.
        for process in self.processes:
            process.signal(signal.SIGKILL)
        while self.processes:
            self.processes.pop().wait()
        for port in self.ports:
            port.heal()

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def _spawn(self, command: list[str], stdin: Path, env: Mapping[str, str], files: Path) -> Process: ...

    def _new_files(self) -> Path:
        return self._directory / str(next(self._serials))
