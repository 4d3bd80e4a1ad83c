"""How tools/dev installs packages, with stand-ins for Debian's programs under a root of its own."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

STAND_INS = {
    "id": 'echo "$USER_ID"',
    "sudo": 'echo sudo >>"$DPKG_ROOT/calls"; exec "$@"',
    "update-rc.d": 'echo "update-rc.d $*" >>"$DPKG_ROOT/calls"',
    "dpkg-query": """
        [ "$1" = --listfiles ] && echo "/etc/init.d/$2" && exit
        echo config-files removed
        sed 's/^/installed /' "$DPKG_ROOT/installed"
    """,
    "apt-get": """
        [ "$1" = install ] || exit 0
        "$DPKG_ROOT/usr/sbin/policy-rc.d"
        echo "install with policy $?" >>"$DPKG_ROOT/calls"
        for word; do case $word in broken) exit 100 ;; install | -* | *=*) ;; *) echo "$word" ;; esac; done \\
            >>"$DPKG_ROOT/installed"
    """,
}


class PackagesTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.bin = self.root / "usr/sbin"
        self.bin.mkdir(parents=True)
        for name, script in STAND_INS.items():
            (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.bin / name).chmod(0o755)
        for name in ("bash", "chmod", "comm", "dirname", "mv", "rm", "sed", "sort"):
            (self.bin / name).symlink_to(shutil.which(name))
        (self.root / "installed").write_text("present\n")
        (self.root / "calls").touch()
        self.policy = self.bin / "policy-rc.d"

    def install(self, packages, user=0):
        script = f"set -euo pipefail; source tools/development/packages.sh; install_missing {packages}"
        environment = {"PATH": self.bin, "DPKG_ROOT": self.root, "USER_ID": str(user)}
        done = subprocess.run([self.bin / "bash", "-c", script], env=environment, capture_output=True, text=True)
        return done.returncode, done.stderr, (self.root / "calls").read_text().splitlines()

    def test_does_nothing_when_nothing_is_missing(self):
        self.assertEqual(self.install("present", user=1000), (0, "", []))

    def test_installs_only_what_is_missing_and_says_so(self):
        status, said, _ = self.install("present removed absent absent")
        self.assertEqual((status, said), (0, "tools/dev: installing from Debian: absent removed\n"))
        self.assertEqual((self.root / "installed").read_text().split(), ["present", "absent", "removed"])

    def test_a_new_service_starts_neither_now_nor_at_boot(self):
        self.assertEqual(self.install("opensm present")[2], ["install with policy 101", "update-rc.d opensm disable"])
        self.assertFalse(self.policy.exists())

    def test_the_machines_own_policy_returns_even_after_a_failure(self):
        self.policy.write_text("the machine's own")
        self.assertEqual(self.install("broken")[0], 100)
        self.assertEqual(self.policy.read_text(), "the machine's own")

    def test_an_ordinary_user_goes_through_sudo_once(self):
        status, _, calls = self.install("absent", user=1000)
        self.assertEqual((status, calls.count("sudo")), (0, 1))

    def test_without_sudo_it_names_the_packages(self):
        (self.bin / "sudo").unlink()
        status, said, calls = self.install("absent", user=1000)
        self.assertEqual((status, calls), (1, []))
        self.assertIn("only root can install absent", said)
