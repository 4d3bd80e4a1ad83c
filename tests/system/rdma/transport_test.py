"""The verbs transport on real libibverbs, librdmacm and kernel drivers."""

import re
import time

from tests.support.harness import Direction, LabTest, Process, wait_until
from tests.support.scenarios import qualify

RDMA_CM = "{transport: verbs, interface: eth0, receive_queue: 512}"
DIRECT = "{transport: verbs, join: direct, device: rxe0, receive_queue: 512}"
ANSWERED = r"^answered, with (\d+) descriptors"


class SoftRoceTest(LabTest):
    networks = 2  # librdmacm never lets go of a host's last device, and Soft-RoCE's removal waits until it does.

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.a, cls.b = cls.lab.guests("a", "b")

    def beacon(self, host, rail, settings="") -> Process:
        return host.start("tests/system/rdma/beacon", f"{{{settings} rails: [{rail}]}}")

    def test_a_guests_clock_keeps_the_hosts_time(self):
        def read(guest):
            return time.monotonic(), float(guest.emulator.execute("cat /proc/uptime").split()[0]), time.monotonic()

        firsts = [read(guest) for guest in (self.a, self.b)]
        time.sleep(1)
        for guest, (asked, first, answered) in zip((self.a, self.b), firsts):
            asked_again, second, answered_again = read(guest)
            self.assertGreater(second - first, 0.95 * (asked_again - answered))
            self.assertLess(second - first, 1.05 * (answered_again - asked))

    def test_contract_with_each_join_method(self):
        self.b.ports[0].blackhole()  # The two runs use the same groups.
        runs = [host.start("tests/integration/transport/on_rail", env={"FANFARE_RAIL": rail})
                for host, rail in ((self.a, RDMA_CM), (self.b, DIRECT))]
        for run in runs:
            report = run.finish(timeout=240).stdout.decode()
            self.assertRegex(report, r"PASSED  \] [1-9]\d tests")
            self.assertNotIn("SKIPPED", report)

    def test_heals_after_flaps_and_the_loss_of_its_device(self):
        port = self.a.ports[0]
        faults = [(port.down, port.up)] * 2 + [(port.unplug, port.plug)] + [(port.remove_device, port.add_device)] * 2
        peer = self.beacon(self.b, RDMA_CM)
        for rail in (RDMA_CM, DIRECT):
            with self.subTest(rail):
                beacon = self.beacon(self.a, rail)
                beacon.wait_for(ANSWERED)
                for count, (fault, cure) in enumerate(faults, 1):
                    downs = len(re.findall("^down", beacon.stderr, re.MULTILINE))
                    fault()
                    beacon.wait_for("^down", times=downs + 1)
                    cure()
                    beacon.wait_for(ANSWERED, times=count + 1)
                descriptors = [int(count) for count in re.findall(ANSWERED, beacon.stderr, re.MULTILINE)]
                # librdmacm opens the other device too, once, and a route look-up can briefly keep the old one open.
                self.assertLessEqual(min(descriptors[-2:]), descriptors[0] + 2, beacon.stderr)
                beacon.kill()
        self.assertNotRegex(peer.stderr, "(?m)^down")

    def test_starts_on_a_port_that_is_down(self):
        self.a.ports[0].down()
        beacons = [self.beacon(self.a, rail) for rail in (RDMA_CM, DIRECT)]
        for beacon in beacons:
            beacon.wait_for("^down: .* is down")
        self.a.ports[0].up()
        for beacon in beacons:
            beacon.wait_for(ANSWERED)

    def test_direct_holds_igmp_while_it_lives(self):
        def is_member():
            return "239.195.241.1" in self.a.run("ip", "maddress", "show", "eth0")

        self.assertFalse(is_member())
        beacon = self.beacon(self.a, DIRECT)
        wait_until(is_member, "the membership")
        beacon.kill()
        wait_until(lambda: not is_member(), "the end of the membership")

    def test_reports_a_peer_with_another_qkey(self):
        self.beacon(self.b, DIRECT, "qkey: 0x1234,")
        self.beacon(self.a, RDMA_CM).wait_for("^key mismatch: .*0x1234567.*`qkey`")

    def test_errors_name_the_cause_and_the_cure(self):
        too_large = self.beacon(self.a, "{transport: verbs, interface: eth0, packet_size: 2048}")
        self.assertIn("the MTU of rxe0/1 is 1024. Lower `packet_size`", too_large.finish(1).stderr)
        no_hca = self.beacon(self.a, "{transport: verbs, interface: lo}")
        self.assertIn("lo does not belong to an RDMA device", no_hca.finish(1).stderr)
        limited = self.a.start("setpriv", "--bounding-set=-ipc_lock", "prlimit", "--memlock=65536",
                               "tests/system/rdma/beacon", f"rails: [{RDMA_CM}]")
        self.assertRegex(limited.finish(1).stderr, r"limit is 64 KiB.*needs \d+ KiB.*ulimit -l")

    def test_devices_lists_both_hcas(self):
        listing = self.a.run("tools/fanfare", "devices")
        self.assertRegex(listing, r"(?s)rxe0 port 1: active.*Ethernet.*MTU +1024.*interface +eth0.*addresses +10.1.0.1"
                                  r".*::ffff:10.1.0.1 \(RoCE v2\).*rxe1 port 1: active.*eth1")

    def test_doctors_test_every_rail_and_name_the_direction_that_fails(self):
        config = self.lab.write("site.yaml", f"rails: [{DIRECT}, {RDMA_CM.replace('eth0', 'eth1')}]")

        def examine():
            return [host.start("tools/fanfare", "doctor", "--config", config, "--peers", 1, "--timeout", "60s")
                    for host in (self.a, self.b)]

        for doctor in examine():
            self.assertEqual(doctor.finish().stdout.count(b"multicast out and unicast back"), 2)

        unicast = self.b.ports[1].blackhole(Direction.OUT, "ip daddr 10.2.0.1")
        report = examine()[0].finish(1).stdout.decode()
        self.assertRegex(report, r"(?s)rxe0/1.*ok +b: multicast out.*rxe1/1.*PROBLEM +b gets this host's multicast")
        self.assertGreater(unicast.packets, 0)

    def test_qualify_passes_and_gives_away_no_gid_or_name(self):
        # Every size is sent, which takes long under emulation.
        config = self.lab.write("qualify.yaml", f"rails: [{RDMA_CM.replace('}', ', packet_size: 512}')}]")
        report = qualify.expect_pass([self.a, self.b], config, "--timeout", "180s", secrets=["rxe0", "eth0", "root"])
        for host in report["hosts"]:
            self.assertRegex(host["rdma_core"], r"^\d\d\.\d+$")
            adapter = host["rails"][0]["adapter"]
            self.assertEqual((adapter["driver"], adapter["link_layer"], adapter["mtu"]), ("rdma_rxe", "Ethernet", 1024))
