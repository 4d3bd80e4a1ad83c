"""Moves the program into a network namespace of its own, which has no link or route out."""

import os
import shutil
import subprocess
import sys
import unittest

from tests.support.harness import guest_kernel

_MARKER = "FANFARE_LAB_ISOLATED"


def isolate(privileged: bool = False) -> None:
    """Restarts the program in private namespaces; call it first. Where that is not allowed, making a Lab skips.

    `privileged` stays out of a user namespace, in which the kernel refuses to load BPF programs. It needs root.
    """
    if _MARKER in os.environ:
        return
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    unshare = ["unshare", "--net"] + ([] if privileged else ["--user", "--map-root-user"])
    if subprocess.run([*unshare, "true"], check=False).returncode != 0:
        return
    # Found now, because inside the user namespace everyone is root and has root's home.
    os.environ[guest_kernel.CACHE_VARIABLE] = str(guest_kernel.cache())
    os.environ[_MARKER] = "1"
    os.execvp(unshare[0], [*unshare, sys.executable, *sys.orig_argv[1:]])


def require_isolation() -> None:
    if _MARKER not in os.environ:
        raise unittest.SkipTest("cannot make a network namespace; allow user namespaces, or run as root")


def require_tools(*tools: str) -> None:
    missing = [tool for tool in tools if shutil.which(tool) is None]
    if missing:
        raise unittest.SkipTest(f"{', '.join(missing)} not found; `tools/dev test` installs what the tests need")
