"""How tools/dev installs packages, with stand-ins for Debian's programs under a root of its own."""

import fcntl
import os
import pwd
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

# The real apt, confined to the test's root and with no sources, takes the locks that each command would.
LOCKING_APT = """
    case $1 in
        install) "$REAL_APT" check -qq && "$REAL_APT" autoclean -qq ;;
        *) "$REAL_APT" "$@" ;;
    esac || exit
"""
LISTS_LOCK = "var/lib/apt/lists/lock"
DPKG_LOCKS = ["var/lib/dpkg/lock-frontend", "var/lib/dpkg/lock"]
DOWNLOADS_LOCK = "var/cache/apt/archives/lock"


class StandInTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.bin = self.root / "usr/sbin"
        self.bin.mkdir(parents=True)
        for name, script in STAND_INS.items():
            (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.bin / name).chmod(0o755)
        for name in ("bash", "chmod", "comm", "dirname", "env", "flock", "mv", "rm", "sed", "sleep", "sort"):
            (self.bin / name).symlink_to(shutil.which(name))
        (self.root / "installed").write_text("present\n")
        (self.root / "calls").touch()
        self.policy = self.bin / "policy-rc.d"
        self.environment = {"PATH": self.bin, "DPKG_ROOT": self.root}

    def start(self, command, user=0):
        script = f"set -euo pipefail; source tools/development/packages.sh; {command}"
        process = subprocess.Popen([self.bin / "bash", "-c", script], env=dict(self.environment, USER_ID=str(user)),
                                   stderr=subprocess.PIPE, text=True)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def finish(self, process):
        said = process.stderr.read()
        return process.wait(), said, (self.root / "calls").read_text().splitlines()

    def install(self, packages, user=0):
        return self.finish(self.start(f"install_missing {packages}", user))


class PackagesTest(StandInTest):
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


@unittest.skipUnless(shutil.which("apt-get"), "apt is not installed")
class LocksTest(StandInTest):
    def setUp(self):
        super().setUp()
        for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "etc/apt/sources.list.d", "var/lib/dpkg",
                       "var/lib/apt/lists/partial", "var/cache/apt/archives/partial"):
            (self.root / folder).mkdir(parents=True)
        (self.root / "var/lib/dpkg/status").touch()
        (self.root / "apt.conf").write_text(f"""
            Dir "{self.root}/"; Dir::State::status "{self.root}/var/lib/dpkg/status"; Dir::Bin::dpkg "/bin/true";
            APT::Sandbox::User "{pwd.getpwuid(os.getuid()).pw_name}";
        """)
        (self.bin / "apt-get").write_text(f"#!/bin/sh\n{LOCKING_APT}{STAND_INS['apt-get']}")
        self.environment.update(APT_CONFIG=self.root / "apt.conf", REAL_APT=shutil.which("apt-get"))

    def hold(self, lock):
        file = self.enterContext(open(self.root / lock, "w"))
        fcntl.lockf(file, fcntl.LOCK_EX)
        return file

    def expect_waiting(self, process, cause):
        said = []
        for line in process.stderr:
            if line.startswith("tools/dev: waiting"):
                return self.assertIn(cause, line)
            said.append(line)
        self.fail(f"it ended without waiting: {said}")

    def test_installing_waits_for_each_lock_and_names_it(self):
        for number, lock in enumerate([LISTS_LOCK, *DPKG_LOCKS, DOWNLOADS_LOCK]):
            with self.subTest(lock), self.hold(lock) as held:
                process = self.start(f"install_missing new{number}")
                self.expect_waiting(process, f"{self.root / lock}. It is held by process {os.getpid()}")
                held.close()
                self.assertEqual(self.finish(process)[:2], (0, ""))
                self.assertIn(f"new{number}", (self.root / "installed").read_text().split())

    def test_updating_the_lists_waits_too(self):
        with self.hold(LISTS_LOCK):
            process = self.start("update_package_lists", user=1000)
            self.expect_waiting(process, LISTS_LOCK)
        self.assertEqual(self.finish(process)[:2], (0, ""))

    def test_what_another_program_installs_meanwhile_is_left_alone(self):
        with self.hold(DPKG_LOCKS[0]):
            process = self.start("install_missing ours")
            self.expect_waiting(process, DPKG_LOCKS[0])
            self.assertFalse(self.policy.exists())
            (self.root / "installed").write_text("present\ntheirs\n")
        self.assertEqual(self.finish(process), (0, "", ["install with policy 101", "update-rc.d ours disable"]))

    def test_two_at_once_take_turns_and_keep_the_machines_own_policy(self):
        self.policy.write_text("the machine's own")
        with self.hold(DPKG_LOCKS[0]):
            first = self.start("install_missing one")
            self.expect_waiting(first, DPKG_LOCKS[0])
            second = self.start("install_missing two")
            self.expect_waiting(second, "another tools/dev")
        self.assertEqual((self.finish(first)[0], self.finish(second)[0]), (0, 0))
        self.assertEqual((self.root / "installed").read_text().split(), ["present", "one", "two"])
        self.assertEqual(self.policy.read_text(), "the machine's own")

    def test_any_other_failure_is_shown_and_not_retried(self):
        (self.root / "etc/apt/sources.list").write_text("nonsense\n")
        status, said, calls = self.install("absent")
        self.assertEqual((status, calls), (100, []))
        self.assertIn("E: Malformed line 1", said)
