"""A host that is a set of namespaces, joined to each network by a veth pair."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.support.harness.host import Host, Port
from tests.support.harness.process import DIES_WITH_US, Process, call, wait_until
from tests.support.harness.switch import Network

_NAMESPACES = ["--net", "--mount", "--uts", "--ipc"]


class NamespaceProcess(Process):
    def __init__(self, host: "Namespace", command: list[str], stdin: Path, env: Mapping[str, str], files: Path) -> None:
        super().__init__(host.name, command, files)
        enter = ["nsenter", f"--target={host.pid}", *_NAMESPACES, "--wd"]
        # The shell opens the input, since it may be a pipe that only the host can see.
        redirect = ["sh", "-c", 'exec "$@" < "$0"', str(stdin)]
        with self.stdout_path.open("wb") as stdout, self.stderr_path.open("wb") as stderr:
            self._child = subprocess.Popen([*DIES_WITH_US, *enter, *redirect, *command],
                                           stdout=stdout, stderr=stderr, env={**os.environ, **env})
        self.pid = self._child.pid

    def poll(self) -> int | None:
        status = self._child.poll()
        return status if status is None or status >= 0 else 128 - status

    def signal(self, number: signal.Signals) -> None:
        self._child.send_signal(number)


class VethPort(Port):
    def __init__(self, host: "Namespace", network: Network, offloads: bool) -> None:
        super().__init__(host, network)
        self._pid = host.pid
        self._offloads = offloads
        self._create_device()

    def _create_device(self) -> None:
        call("ip", "link", "add", self.switch_port, "up", "master", self.network.bridge, "type", "veth",
             "peer", "name", self.interface, "address", self.mac, "netns", str(self._pid))
        steps = [f"ip address add {self.address}/24 dev {self.interface}", f"ip link set {self.interface} up"]
        if not self._offloads:
            # Otherwise a batch crosses the switch, and is dropped, as one packet, and checksums are left unfinished.
            steps.insert(0, f"ethtool --offload {self.interface} tx off tx-udp-segmentation off")
        self.host.run("sh", "-ec", "\n".join(steps))
        wait_until(lambda: "state forwarding" in call("bridge", "link", "show", "dev", self.switch_port),
                   f"the switch to forward to {self.host.name}")

    def _delete_device(self) -> None:
        call("ip", "link", "delete", self.switch_port)

    def _set_link(self, state: str) -> None:
        self.host.run("ip", "link", "set", self.interface, state)

    def _set_carrier(self, present: bool) -> None:
        call("ip", "link", "set", self.switch_port, "up" if present else "down")


class Namespace(Host):
    def __init__(self, name: str, number: int, directory: Path, networks: Sequence[Network], offloads: bool) -> None:
        super().__init__(name, number, directory)
        set_up = 'hostname "$0"; mount -rt sysfs sysfs /sys; mount -t tmpfs tmpfs /dev/shm; ip link set lo up'
        # The namespaces last until this process's input closes.
        self._holder = subprocess.Popen(["unshare", *_NAMESPACES, "sh", "-ec", f"{set_up}; echo; exec cat", name],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout is not None
        if not self._holder.stdout.readline():
            raise RuntimeError(f"cannot set up the namespaces of {name}")
        self.pid = self._holder.pid
        self.ports = [VethPort(self, network, offloads) for network in networks]

    def close(self) -> None:
        for process in self.processes:
            process.kill()
        self._holder.communicate()

    def _spawn(self, command: list[str], stdin: Path, env: Mapping[str, str], files: Path) -> Process:
        return NamespaceProcess(self, command, stdin, env, files)
