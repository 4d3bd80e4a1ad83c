#!/usr/bin/env python3
"""Unpacks into the cache what guests with network cards need and Debian 12 lacks: a kernel whose igb and virtio_net
have AF_XDP zero copy, and a QEMU that emulates an igb. Both come from Debian's backports. It installs nothing, and
leaves the host's apt sources alone.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.harness import guest_kernel
from tests.support.harness.guest_kernel import output

_KERNEL_SUITE = "trixie-backports"  # A kernel needs nothing from the release that it was built for.
_QEMU_SUITE = "bookworm-backports"  # This QEMU runs on the libraries that Debian 12's own has installed.
_QEMU_PACKAGES = ["qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios"]
_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "virtio_net", "igb", "bonding", "8021q"]
_QEMU = "qemu-system-x86_64"


def folder() -> Path:
    return guest_kernel.cache() / "backports"


def is_ready() -> bool:
    stamp = folder() / "stamp"
    return stamp.exists() and stamp.read_text().split() == _MODULES


def qemu_command() -> list[str]:
    usr = folder() / "qemu/usr"
    if not usr.exists():
        return [_QEMU]
    return ["env", f"QEMU_MODULE_DIR={usr}/lib/x86_64-linux-gnu/qemu", f"{usr}/bin/{_QEMU}",
            "-L", f"{usr}/share/qemu", "-L", f"{usr}/share/seabios"]


def _open_suite(suite: str, work: Path) -> list[str]:
    """Fetches a suite's package list from the host's Debian mirror. Returns the options that show apt only that."""
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        sys.exit("apt has no Debian mirror. Guests need Debian on x86-64, after `apt-get update`.")
    state = work / suite
    (state / "lists/partial").mkdir(parents=True)
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (state / "sources.list").write_text(f"deb [signed-by={keyring}] {mirrors[0]} {suite} main\n")
    (state / "status").touch()
    settings = {"Dir::Etc::SourceList": state / "sources.list", "Dir::Etc::SourceParts": "-",
                "Dir::State::Lists": state / "lists", "Dir::State::Status": state / "status", "Dir::Cache": state,
                "APT::Sandbox::User": "root"}
    options = [f"--option={name}={value}" for name, value in settings.items()]
    output("apt-get", "update", "--error-on=any", *options)
    return options


def _unpack() -> None:
    with tempfile.TemporaryDirectory(dir=guest_kernel.cache()) as directory:
        work = Path(directory)
        result = work / "result"
        result.mkdir()
        guest_kernel.unpack_kernel(_MODULES, result, _open_suite(_KERNEL_SUITE, work))
        if '"igb"' not in output(_QEMU, "-device", "help"):
            guest_kernel.unpack_packages(_QEMU_PACKAGES, result / "qemu", _open_suite(_QEMU_SUITE, work))
        (result / "stamp").write_text("\n".join(_MODULES))
        shutil.rmtree(folder(), ignore_errors=True)
        result.replace(folder())


if __name__ == "__main__" and not is_ready():
    guest_kernel.fill_cache(_unpack)
