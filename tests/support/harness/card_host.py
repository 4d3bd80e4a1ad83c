"""A host with an emulated network card and its real driver. Several are namespaces of one guest, which boots once."""

import enum
import shlex
import unittest
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.support.harness import guest_backports
from tests.support.harness.emulator import Emulator, GuestProcess, add_tap, require_emulation
from tests.support.harness.host import Host, Port
from tests.support.harness.process import Process, call
from tests.support.harness.switch import Network

_NAMESPACES = ["-n", "-m", "-u", "-i"]


class Model(enum.Enum):
    """The values are QEMU's devices."""

    IGB = "igb"
    VIRTIO = "virtio-net-pci,disable-legacy=on,iommu_platform=on"  # Zero copy needs the driver to use the DMA API.


def require_card_hosts() -> None:
    require_emulation()
    if not guest_backports.is_ready():
        raise unittest.SkipTest(f"no guest kernel in {guest_backports.folder()}; `tools/dev test` unpacks it")


class CardPort(Port):
    """While it is removed, the card is in the guest's first namespace, under the name of its switch port."""

    def __init__(self, host: "CardHost", network: Network, model: Model) -> None:
        super().__init__(host, network)
        self._host = host
        slot = f"slot-{self.switch_port}"
        self.qemu_options = [*add_tap(self),
                             "-device", f"pcie-root-port,id={slot},chassis={host.number},slot={network.index}",
                             "-device", f"{model.value},bus={slot},netdev={self.switch_port},mac={self.mac},romfile="]

    def install(self) -> None:
        self._host.emulator.execute(f"nameif {self.switch_port} {self.mac}")
        self._create_device()
        # QEMU's igb cannot split the UDP batches that its driver offers to take.
        self.host.run("ethtool", "--offload", self.interface, "tx-udp-segmentation", "off")

    def wait_for_carrier(self) -> None:
        """The kernel updates `operstate` a little after `carrier`, either way."""
        self._host.execute(f"cd /host/sys/class/net/{self.interface}\n"
                           "until grep -q 1 carrier && grep -q up operstate; do usleep 100000; done")

    def _create_device(self) -> None:
        self._host.emulator.execute(f"ip link set {self.switch_port} netns {self._host.pid}")
        self._host.execute(f"ip link set {self.switch_port} name {self.interface}\n"
                           f"ip address add {self.address}/24 dev {self.interface}\n"
                           f"ip link set {self.interface} up")

    def _delete_device(self) -> None:
        self._host.execute(f"ip link set {self.interface} down\n"
                           f"ip link set {self.interface} name {self.switch_port}\n"
                           f"ip link set {self.switch_port} netns 1")

    def _set_link(self, state: str) -> None:
        self._host.execute(f"ip link set {self.interface} {state}")

    def _set_carrier(self, present: bool) -> None:
        self._host.emulator.set_carrier(self, present)


class CardHost(Host):
    ports: Sequence[CardPort]
    emulator: Emulator
    pid: int  # Of the process in the guest that holds its namespaces.

    def __init__(self, name: str, number: int, directory: Path, networks: Sequence[Network], model: Model) -> None:
        super().__init__(name, number, directory)
        self.ports = [CardPort(self, network, model) for network in networks]

    def move_into(self, emulator: Emulator) -> None:
        self.emulator = emulator
        set_up = (f"hostname {self.name}; mount -t sysfs sysfs /host/sys; mount -t tmpfs tmpfs /host/dev/shm; "
                  "ip link set lo up; echo $$; exec sleep inf")
        self.pid = int(emulator.execute(f"(unshare {' '.join(_NAMESPACES)} sh -ec {shlex.quote(set_up)} &) | head -1"))
        for port in self.ports:
            port.install()

    def execute(self, script: str) -> str:
        """`Emulator.execute`, in this host's namespaces."""
        return self.emulator.execute(shlex.join([*self._enter(), "sh", "-ec", script]))

    def close(self) -> None:
        for port in self.ports:
            call("ip", "link", "delete", port.switch_port)

    def _enter(self) -> list[str]:
        return ["nsenter", "-t", str(self.pid), *_NAMESPACES]

    def _spawn(self, command: list[str], stdin: Path, env: Mapping[str, str], files: Path) -> Process:
        return GuestProcess(self.emulator, self.name, command, stdin, env, files, self._enter())


def start_emulator(hosts: Sequence[CardHost], directory: Path) -> Emulator:
    cards = [option for host in hosts for port in host.ports for option in port.qemu_options]
    qemu = [*guest_backports.qemu_command(), "-machine", "q35", *cards]
    return Emulator(f"around-{hosts[0].name}", directory, qemu, guest_backports.folder())
