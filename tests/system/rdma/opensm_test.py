"""The subnet-administrator client against real OpenSM on a simulated fabric, checked with saquery."""

import re
import signal
from pathlib import Path

from tests.support.harness import LabTest, Process
from tests.support.harness.isolation import require_tools

HOSTS = ("Manager", "Alpha", "Beta")
TOPOLOGY = ('Switch 8 "Switch"\n' + "".join(f'[{port}] "{name}"[1]\n' for port, name in enumerate(HOSTS, 1))
            + "".join(f'\nHca 1 "{name}"\n[1] "Switch"[{port}]\n' for port, name in enumerate(HOSTS, 1)))
FIRST_GROUP = "ff12:6001:ffff:fa4e:0:7e57:0:1"
QKEY = 0x5EED


class OpenSmTest(LabTest):
    @classmethod
    def setUpClass(cls):
        require_tools("ibsim", "ibsim-run", "opensm", "saquery", "ibaddr")
        super().setUpClass()
        (cls.host,) = cls.lab.namespaces("fabric")

    def setUp(self):
        super().setUp()
        self.directory = self.lab.directory / self._testMethodName
        self.directory.mkdir()
        simulator = self.host.start("stdbuf", "-oL", "ibsim", "-s", "-n", self.lab.write("topology", TOPOLOGY))
        simulator.wait_for_stdout("Network simulator ready")
        self.start_manager()

    def start(self, name, *command) -> Process:
        # The simulator's library makes a directory of its own in the working one.
        env = {"SIM_HOST": name, "OSM_TMP_DIR": str(self.directory), "OSM_CACHE_DIR": str(self.directory)}
        return self.host.start("env", "-C", self.directory, "ibsim-run", *command, env=env)

    def start_manager(self, *options):
        self.manager = self.start("Manager", "stdbuf", "-oL", "opensm", "-d2", "-f", "stdout", *options)
        self.manager.wait_for_stdout("SUBNET UP")

    def member(self, name, *, qkey=QKEY, packet_size=1024, groups=1, path_to=()) -> Process:
        return self.start(name, Path("tests/system/rdma/sa_member").resolve(), self.directory, qkey, packet_size,
                          groups, *path_to)

    def joined_member(self, name) -> Process:
        member = self.member(name)
        member.wait_for("^joined")
        return member

    def leave(self, member):
        member.signal(signal.SIGTERM)
        member.finish()

    def saquery(self, *arguments) -> str:
        return self.start("Beta", "saquery", *arguments).finish().stdout.decode()

    def group(self, mgid=FIRST_GROUP) -> dict[str, str]:
        """The fields of the group's record, or none."""
        return dict(re.findall(r"(\w+)\.{3,}(\S+)", self.saquery("MCMR", "--mgid", mgid)))

    def is_member(self, name) -> bool:
        gid, _ = self.address(name)
        return FIRST_GROUP in self.saquery("--smkey", 1, "MCMR", "--mgid", FIRST_GROUP, "--gid", gid)

    def address(self, name) -> tuple[str, int]:
        found = self.start(name, "ibaddr").wait_for_stdout(r"GID (\S+) LID start (\S+) end")
        return found[1], int(found[2], 16)

    def test_creates_joins_and_leaves(self):
        self.assertEqual(self.group(), {})
        alpha = self.joined_member("Alpha")
        record = self.group()
        self.assertEqual((int(record["qkey"], 16), record["mtu"]), (QKEY, "0x83"))
        beta = self.joined_member("Beta")
        for member in (alpha, beta):
            self.assertIn(f"joined {FIRST_GROUP} {record['mlid']}", member.stderr)

        self.leave(alpha)
        self.assertEqual((self.is_member("Alpha"), self.is_member("Beta")), (False, True))
        self.leave(beta)
        self.assertEqual(self.group(), {})

    def test_only_the_last_process_on_a_port_leaves_even_after_a_crash(self):
        first, crashed, last = (self.joined_member("Alpha") for _ in range(3))
        self.leave(first)
        self.assertTrue(self.is_member("Alpha"))
        crashed.kill()
        self.leave(last)
        self.assertEqual(self.group(), {})

    def test_takes_an_existing_groups_terms_or_says_how_they_differ(self):
        self.joined_member("Alpha")
        self.member("Beta", qkey=0x1234).wait_for("^key mismatch: the group has the Q_Key 0x5eed and this node 0x1234")
        self.member("Beta", packet_size=2048).wait_for("^refused: the group's MTU is 1024, below `packet_size`")
        self.assertFalse(self.is_member("Beta"))
        self.member("Beta", packet_size=512).wait_for("^joined")
        self.assertTrue(self.is_member("Beta"))

    def test_reports_a_full_table(self):
        member = self.member("Alpha", groups=1030)
        member.wait_for("^(joined|refused)", times=1030)
        # The simulated switch has 1,024 entries, and IPoIB's broadcast group takes one.
        self.assertEqual(member.stderr.count("joined"), 1023)
        self.assertEqual(member.stderr.count("refused: the subnet's multicast table is full"), 7)

    def test_joins_again_after_the_manager_restarts(self):
        member = self.joined_member("Alpha")
        self.manager.signal(signal.SIGTERM)
        self.manager.wait()
        self.start_manager()
        self.assertEqual(self.group(), {})
        member.signal(signal.SIGHUP)
        member.wait_for("^joined", times=2)
        self.assertTrue(self.is_member("Alpha"))

    def test_the_documented_partition_file_sets_the_rate_and_the_mtu_which_are_otherwise_low(self):
        documented = re.search(r"(?s)```text\n(Default=.*?)```", Path("docs/rdma.md").read_text())[1]
        first, second = re.findall(r"mgid=([^,]+)", documented)
        bare = documented.replace(f"{second}, rate=16, mtu=5", second)
        self.manager.signal(signal.SIGTERM)
        self.manager.wait()
        self.start_manager("--Pconfig", self.lab.write("partitions.conf", bare))
        # The top two bits of a rate or an MTU say "exactly".
        for mgid, rate, mtu in ((first, 16, 5), (second, 3, 4)):
            record = self.group(mgid)
            self.assertEqual([int(record[field], 16) for field in ("rate", "mtu", "qkey")],
                             [0x80 | rate, 0x80 | mtu, 0x01234567])

    def test_finds_a_path_by_lid_and_by_gid(self):
        gid, lid = self.address("Beta")
        self.member("Alpha", path_to=[lid]).wait_for(f"^path to {gid} {lid}$")
