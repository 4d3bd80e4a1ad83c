"""Nodes on one host that may not share memory say so, and why."""

import json
import shutil
import signal
import tempfile
from pathlib import Path

from tests.support.harness import LabTest, wait_until
from tests.support.scenarios import command

ALICE, BOB, CREW = 61001, 61002, 61100
REFUSED = "shared_memory_refused: "


class Refusals(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.a, cls.b = cls.lab.namespaces("a", "b")
        # Other users cannot reach the build's files.
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory(dir="/tmp")))
        cls.home.chmod(0o755)
        cls.program = shutil.copy(command.FANFARE, cls.home)
        (cls.home / "line").write_text("line\n")

    def start(self, host, user, yaml, *arguments, under=()):
        config = Path(tempfile.mkstemp(dir=self.home, suffix=".yaml")[1])
        config.write_text(yaml)
        config.chmod(0o644)
        return host.start("setpriv", f"--reuid={user}", f"--regid={user}", f"--groups={CREW}", "--pdeathsig=KILL",
                          *under, self.program, *arguments, "--config", config)

    def pair(self, publishers_yaml="", subscribers_yaml="", subscribers_host=None, under=()):
        """Bob subscribes, and Alice publishes until the test ends."""
        subscriber = self.start(subscribers_host or self.a, BOB, subscribers_yaml, "sub", "t", "--counters",
                                under=under)
        subscriber.wait_for(command.READY)
        return self.start(self.a, ALICE, publishers_yaml, "pub", "t", self.home / "line", "--repeat", 10_000,
                          "--rate", 50, under=under), subscriber

    def directory(self):
        sockets = Path(tempfile.mkdtemp(dir=self.home))
        sockets.chmod(0o1777)
        return f"shared_memory_directory: {sockets}\n"

    def test_two_users_both_log_it_and_top_and_doctor_show_it_until_one_ends(self):
        publisher, subscriber = self.pair()
        publisher.wait_for(f"{REFUSED}.*it runs as user {BOB}, and this node as user {ALICE}.*shared_memory_group")
        subscriber.wait_for(f"{REFUSED}.*it runs as user {ALICE}, and this node as user {BOB}.*shared_memory_group")
        subscriber.wait_for_stdout("^line$")

        def listed():
            problems = json.loads(self.a.run(command.FANFARE, "top", "--once", "--json"))["problems"]
            return [problem["kind"] for problem in problems].count("shared_memory_refused")

        wait_until(lambda: listed() == 2, "both refusals in top")
        doctor = self.a.start(command.FANFARE, "doctor")
        doctor.wait()
        self.assertRegex(doctor.stdout.decode(), f"it runs as user {ALICE}")
        self.assertNotIn("as user 0", publisher.stderr + subscriber.stderr, "the tools were taken for nodes")
        publisher.kill()
        wait_until(lambda: listed() == 0, "the end of the refusal")

    def test_a_group_that_both_have_is_no_refusal(self):
        group = f"shared_memory_group: '{CREW}'"
        publisher, subscriber = self.pair(group, group)
        subscriber.wait_for_stdout("^line$", times=100)
        self.assertNotIn(REFUSED, publisher.stderr + subscriber.stderr)

    def test_the_one_that_trusts_the_other_logs_it_too(self):
        group = f"shared_memory_group: '{CREW}'"
        for settings in ((group, ""), ("", group)):
            with self.subTest(settings=settings):
                trusting, refusing = sorted(zip(settings, self.pair(*settings)), key=lambda side: not side[0])
                trusting[1].wait_for(f"{REFUSED}.*it does not trust this node's user")
                refusing[1].wait_for(f"{REFUSED}.*it runs as user")
                self.lab.reset()

    def test_containers_that_share_only_a_directory_both_name_the_sockets_owner(self):
        directory = self.directory()
        publisher, subscriber = self.pair(directory, directory, self.b)
        publisher.wait_for(f"{REFUSED}.*belongs to user {BOB}, and this node's user, {ALICE}, has no permission")
        subscriber.wait_for(f"{REFUSED}.*belongs to user {ALICE}, and this node's user, {BOB}, has no permission")

    def test_users_that_a_namespace_shows_as_the_overflow_ids_are_not_trusted(self):
        nobody, nogroup = (Path(f"/proc/sys/kernel/overflow{kind}").read_text().strip() for kind in ("uid", "gid"))
        under = ("unshare", f"--map-user={nobody}", f"--map-group={nogroup}", "setpriv", "--pdeathsig=KILL")
        for yaml in ("", f"shared_memory_group: '{nogroup}'"):
            with self.subTest(yaml=yaml):
                publisher, subscriber = self.pair(yaml, yaml, under=under)
                for process in (publisher, subscriber):
                    process.wait_for(f"{REFUSED}.*its user shows as {nobody}")
                subscriber.wait_for_stdout("^line$")
                subscriber.signal(signal.SIGTERM)
                subscriber.wait()
                self.assertEqual(command.counters(subscriber)["local_streams"], 0)
                self.assertGreater(command.counters(subscriber)["messages_delivered"], 0)
                self.lab.reset()
