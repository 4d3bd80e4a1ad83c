#!/usr/bin/env python3
"""Downloads Debian's kernel package and unpacks what test guests boot from into a cache. It installs nothing."""

import lzma
import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE_VARIABLE = "FANFARE_GUEST_CACHE"

_KERNEL_PACKAGE = "linux-image-amd64"
_MODULES = ["virtio_pci", "virtio_net", "9pnet_virtio", "9p", "crc32_generic", "rdma_rxe", "rdma_ucm", "sch_netem"]
_XZ_MAGIC = b"\xfd7zXZ\0"


def cache() -> Path:
    # Bazel replaces HOME, so the password file says where home is.
    return Path(os.environ.get(CACHE_VARIABLE) or Path(pwd.getpwuid(os.getuid()).pw_dir, ".cache/fanfare/guest"))


def is_ready() -> bool:
    wanted = (f"*-{module}.ko" for module in _MODULES)
    return (cache() / "vmlinux").exists() and all(any((cache() / "modules").glob(name)) for name in wanted)


def _output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def _unpack_package(work: Path) -> Path:
    package = re.search(r"Depends: (linux-image-\S+)", _output("apt-cache", "depends", _KERNEL_PACKAGE))
    if package is None:
        sys.exit(f"apt does not know {_KERNEL_PACKAGE}. Guests need Debian on x86-64, after `apt-get update`.")
    print(f"Unpacking {package[1]} into {cache()} for test guests. It is not installed.", flush=True)
    _output("apt-get", "download", "-o", "APT::Sandbox::User=root", package[1], cwd=work)
    _output("dpkg-deb", "--extract", next(work.glob("*.deb")), work / "root")
    return work / "root"


def _copy_modules(root: Path, version: str, target: Path) -> None:
    """Numbers the modules and their dependencies in the order that they must load."""
    _output("depmod", "--basedir", root, version)
    plan = _output("modprobe", "--dirname", root, "--set-version", version, "--config", "/dev/null",
                   "--show-depends", "--all", *_MODULES)
    target.mkdir()
    for number, module in enumerate(dict.fromkeys(re.findall(r"^insmod (.+\.ko)", plan, re.MULTILINE))):
        # Versions for particular processors refuse to load on others, and each has a generic twin.
        if "/arch/" not in module:
            shutil.copy(module, target / f"{number:02}-{Path(module).name}")


def main() -> None:
    if is_ready():
        return
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    cache().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache()) as directory:
        work = Path(directory)
        root = _unpack_package(work)
        image = next(root.glob("boot/vmlinuz-*"))
        _copy_modules(root, image.name.removeprefix("vmlinuz-"), work / "modules")
        # An emulated guest would spend seconds of every boot decompressing its kernel.
        packed = image.read_bytes()
        (work / "vmlinux").write_bytes(lzma.LZMADecompressor().decompress(packed[packed.index(_XZ_MAGIC):]))
        shutil.rmtree(cache() / "modules", ignore_errors=True)
        for name in ("vmlinux", "modules"):
            (work / name).replace(cache() / name)


if __name__ == "__main__":
    try:
        main()
    except PermissionError as error:
        print(f"Cannot prepare the guest kernel: {error}. Set {CACHE_VARIABLE} to a writable folder.", file=sys.stderr)
        sys.exit(2)
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"Cannot prepare the guest kernel: {error}")
