"""A host that is a QEMU guest with a Soft-RoCE HCA on each network. It runs this machine's programs over 9p."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import unittest
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tests.support.harness import guest_kernel
from tests.support.harness.host import Host, Port
from tests.support.harness.isolation import require_tools
from tests.support.harness.process import DIES_WITH_US, PATIENCE, Process, T, call, wait_until
from tests.support.harness.switch import Network

_BOOT_PATIENCE = 300.0
_PATH = "/usr/bin:/usr/sbin"  # Short, because each miss costs a trip over 9p.
_KERNEL_OPTIONS = "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check tsc=reliable cryptomgr.notests"


def build_initramfs(directory: Path) -> Path:
    """Returns the archive that every guest of a lab boots from, or skips the test if guests cannot run here."""
    require_tools("qemu-system-x86_64", "busybox", "cpio", "rdma")
    if not guest_kernel.is_ready():
        raise unittest.SkipTest(f"no guest kernel in {guest_kernel.cache()}; run tests/support/harness/guest_kernel.py")
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        raise unittest.SkipTest("guests need access to /dev/net/tun")
    archive = directory / "initramfs.cpio"
    if not archive.exists():
        root = directory / "initramfs"
        shutil.copytree(guest_kernel.cache() / "modules", root / "modules")
        shutil.copy(str(shutil.which("busybox")), root)
        shutil.copy(Path(__file__).with_name("guest_init.sh"), root / "init")
        names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
        call("cpio", "--create", "--format=newc", f"--directory={root}", f"--file={archive}", stdin=names)
    return archive


def _accelerator() -> list[str]:
    """Without the processor's own support, /dev/kvm may open and still be unable to run a stock kernel."""
    in_hardware = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    if in_hardware and os.access("/dev/kvm", os.R_OK | os.W_OK):
        return ["-accel", "kvm", "-cpu", "host"]
    return ["-accel", "tcg", "-cpu", "max"]


def _read_number(path: Path) -> int | None:
    text = path.read_text() if path.exists() else ""
    return int(text) if text.endswith("\n") else None


class GuestProcess(Process):
    def __init__(self, guest: "Guest", command: list[str], stdin: Path, env: Mapping[str, str], files: Path) -> None:
        super().__init__(guest.name, command, files)
        self._guest = guest
        self._status_path = files.with_suffix(".status")
        pid_path = files.with_suffix(".pid")
        settings = [f"{name}={value}" for name, value in {"PATH": _PATH, **env}.items()]
        # A shell starts background jobs with SIGINT ignored.
        launch = ["chroot", "/host", "/usr/bin/env", "--default-signal", f"--chdir={Path.cwd()}", *settings, *command]
        source, stdout, stderr, pid, status = (
            shlex.quote(f"/host{path.resolve()}")
            for path in (stdin, self.stdout_path, self.stderr_path, pid_path, self._status_path))
        guest.submit(f"{shlex.join(launch)} < {source} > {stdout} 2> {stderr} &\n"
                     f"echo $! > {pid}; wait $!; echo $? > {status}")
        self.pid = guest.wait_until(lambda: _read_number(pid_path), f"the start of {self.title}")

    def poll(self) -> int | None:
        self._guest.check()
        return _read_number(self._status_path)

    def signal(self, number: signal.Signals) -> None:
        if self.poll() is None:
            self._guest.execute(f"kill -{number.value} {self.pid} || [ ! -d /proc/{self.pid} ]")


class SoftRocePort(Port):
    def __init__(self, guest: "Guest", network: Network) -> None:
        super().__init__(guest, network)
        self._guest = guest
        self.device = f"rxe{network.index}"
        call("ip", "tuntap", "add", self.switch_port, "mode", "tap")
        # The queue holds what arrives while the emulator waits for a processor.
        call("ip", "link", "set", self.switch_port, "up", "master", network.bridge, "txqueuelen", "10000")

    def qemu_options(self) -> list[str]:
        return ["-netdev", f"tap,id={self.interface},ifname={self.switch_port},script=no,downscript=no,vnet_hdr=off",
                "-device", f"virtio-net-pci,netdev={self.interface},mac={self.mac},romfile=,rx_queue_size=1024"]

    def _create_device(self) -> None:
        self.host.run("rdma", "link", "add", self.device, "type", "rxe", "netdev", self.interface)

    def _delete_device(self) -> None:
        self.host.run("rdma", "link", "delete", self.device)

    def _set_link(self, state: str) -> None:
        self._guest.execute(f"ip link set {self.interface} {state}")

    def _set_carrier(self, present: bool) -> None:
        self._guest.monitor(f"set_link {self.interface} {'on' if present else 'off'}")


class Guest(Host):
    """Starts to boot when made, so that several boot at once. Call `wait_for_boot` before using it."""

    def __init__(self, name: str, number: int, directory: Path, networks: Sequence[Network], initramfs: Path) -> None:
        super().__init__(name, number, directory)
        ports = [SoftRocePort(self, network) for network in networks]
        self.ports = ports
        self.console_path = self._directory / "console"
        self._monitor_name = f"monitor-{ports[0].switch_port}"
        addresses = ",".join(port.address for port in ports)
        options = f'{_KERNEL_OPTIONS} GUEST={name} ADDRESSES={addresses} LAB="{directory}"'
        share = "local,security_model=none,multidevs=remap"
        command = [
            "qemu-system-x86_64", *_accelerator(), "-m", "1024", "-nodefaults", "-display", "none", "-no-reboot",
            "-kernel", str(guest_kernel.cache() / "vmlinux"), "-initrd", str(initramfs), "-append", options,
            "-serial", "stdio",
            "-chardev", f"socket,id=monitor,path={self._monitor_name},abstract=on,server=on,wait=off",
            "-mon", "monitor",
            "-virtfs", f"{share},mount_tag=host,path=/,readonly=on",
            "-virtfs", f"{share},mount_tag=lab,path={directory}",
            *(option for port in ports for option in port.qemu_options()),
        ]
        with self.console_path.open("wb") as console:
            self._qemu = subprocess.Popen([*DIES_WITH_US, *command], stdin=subprocess.PIPE, stdout=console,
                                          stderr=console, bufsize=0)

    def wait_for_boot(self) -> None:
        self.wait_until(lambda: b"guest is ready" in self.console_path.read_bytes(), "booting", _BOOT_PATIENCE)

    def wait_until(self, condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
        def met() -> T | None:
            self.check()
            return condition()

        return wait_until(met, f"{what} on {self.name}", timeout)

    def check(self) -> None:
        """Fails the test if the guest has stopped, as it does when its kernel panics."""
        if self._qemu.poll() is not None:
            raise AssertionError(f"{self.name} stopped:\n{self._console_tail()}")

    def submit(self, script: str) -> None:
        """Starts a BusyBox script outside the guest's view of this machine, which it finds under /host."""
        path = self._new_files().with_suffix(".sh")
        path.write_text(script + "\n")
        assert self._qemu.stdin is not None
        self._qemu.stdin.write(f"{path.relative_to(self._directory.parent)}\n".encode())

    def execute(self, script: str) -> None:
        """Like `submit`, but waits for it to succeed. Far quicker than `run`, which loads its program over 9p."""
        status = self._new_files().with_suffix(".status")
        self.submit(f"{script}\necho $? > {shlex.quote(f'/host{status}')}")
        self.wait_until(lambda: _read_number(status) is not None, f"`{script}`")
        if _read_number(status) != 0:
            raise AssertionError(f"`{script}` failed on {self.name}:\n{self._console_tail()}")

    def monitor(self, command: str) -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(f"\0{self._monitor_name}")
            connection.sendall(f"{command}\n".encode())
            replies = b""
            while replies.count(b"(qemu)") < 2:  # The greeting's prompt, then the one after the command.
                self.check()
                replies += connection.recv(4096)

    def close(self) -> None:
        self._qemu.kill()
        self._qemu.communicate()
        for port in self.ports:
            call("ip", "link", "delete", port.switch_port)

    def _console_tail(self) -> str:
        return self.console_path.read_text(errors="replace")[-6000:]

    def _spawn(self, command: list[str], stdin: Path, env: Mapping[str, str], files: Path) -> Process:
        return GuestProcess(self, command, stdin, env, files)
