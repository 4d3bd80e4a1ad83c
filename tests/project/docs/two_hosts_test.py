"""Follows docs/two-hosts.md on two hosts whose firewalls drop all input, taking every file and command from the page.

Each numbered section is a step. Its `yaml` blocks are saved under the name in their first line, its `sh` blocks run
together on the hosts that their first lines name, and each line of its `text` blocks must be printed.
"""

import os
import re
import tempfile
from pathlib import Path

from tests.support.harness import LabTest
from tests.support.scenarios import command

PAGE = Path("docs/two-hosts.md").read_text()
STEPS = dict(re.findall(r"^## \d+\. (.*?)\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL))
PLACES = {"# On both hosts": "AB", "# On both hosts, as root": "AB", "# On host A": "A", "# On host B": "B"}
CLOSED_FIREWALL = """flush ruleset
add table inet filter
add chain inet filter input { type filter hook input priority filter; policy drop; }
"""


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


class TwoHosts(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.hosts = dict(zip("AB", cls.lab.namespaces("a", "b")))

    def setUp(self):
        super().setUp()
        self.folders = {name: Path(tempfile.mkdtemp(dir=self.lab.directory)) for name in self.hosts}
        for host in self.hosts.values():
            host.run("nft", "-f", self.lab.write("closed.nft", CLOSED_FIREWALL))

    def start(self, step):
        for file in blocks(step, "yaml"):
            for folder in self.folders.values():
                (folder / file.splitlines()[0].removeprefix("# ")).write_text(file)
        path = f"{Path(command.FANFARE).parent.absolute()}:{os.environ['PATH']}"
        # In its own PID namespace, so that killing the shell also ends its pipeline.
        shell = ["unshare", "--pid", "--kill-child", "bash", "-e", "-o", "pipefail", "-c"]
        return [
            self.hosts[name].start("env", f"--chdir={self.folders[name]}", *shell, script, env={"PATH": path})
            for script in blocks(step, "sh")
            for name in PLACES[script.splitlines()[0]]
        ]

    def follow(self, step):
        processes = [process.finish() for process in self.start(step)]
        self.assertTrue(processes, f"no command in {step}")
        printed = "".join(process.stdout.decode() + process.stderr for process in processes)
        for line in "".join(blocks(step, "text")).splitlines():
            self.assertIn(line + "\n", printed)

    def follow_the_page(self):
        for step in STEPS.values():
            self.follow(step)
        expected = "".join(f"{number}\n" for number in range(1, 100_001))
        self.assertTrue((self.folders["B"] / "numbers.txt").read_text() == expected)

    def test_every_command_is_in_a_step(self):
        self.assertEqual(blocks("".join(STEPS.values()), "sh"), blocks(PAGE, "sh"))

    def test_the_steps_work(self):
        self.follow_the_page()

    def test_the_firewall_lets_repairs_through(self):
        loss = self.hosts["B"].ports[0].blackhole(match=f"{command.DATA_PACKET} numgen inc mod 20 == 0")
        self.follow_the_page()
        self.assertGreater(loss.packets, 0)

    def test_doctor_fails_without_the_firewall_step(self):
        self.follow(STEPS["Write one file"])
        for doctor in self.start(STEPS["Check the network"].replace("--timeout 60s", "--timeout 1s")):
            self.assertIn("heard 0 other doctors of 1", doctor.finish(status=1).stdout.decode())
