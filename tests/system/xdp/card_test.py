"""XDP on the real igb and virtio_net drivers, in a guest. `peer` is a namespace outside it, with a UDP rail."""

import contextlib
import itertools
import json
import signal

from tests.support.harness import Direction, LabTest, Model, wait_until
from tests.support.harness.process import call
from tests.support.scenarios import command, delivery, samples

DEFAULT = {"transport": "xdp"}
ZERO_COPY = {"transport": "xdp", "xdp_mode": "zero_copy"}
UDP = {"transport": "udp"}

MODE = r"XDP runs in (\w+) mode"
HAS_CHILDREN = "a VLAN or macvlan is up on"
FIVE_LINES = b"1\n2\n3\n4\n5\n"
FLOOD = 4000  # More packets than a queue has frames.

_serials = itertools.count(1)


class OnCards:
    model: Model
    default_mode: str

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cards = cls.host, cls.second, cls.third = cls.lab.card_hosts(cls.model, "host", "second", "third")
        [cls.peer] = cls.lab.namespaces("peer")
        print(f"{cls.model.name}: the guest runs Linux {cls.host.execute('uname -r').strip()}", flush=True)

    def setUp(self):
        super().setUp()
        for host in self.cards:
            host.ports[0].wait_for_carrier()

    def config(self, rail, interface="eth0", **settings):
        text = json.dumps({"rails": [{**rail, "interface": interface}], **settings})
        return self.lab.write(f"cards{next(_serials)}.yaml", text)

    def subscribe(self, rail, *options, interface="eth0", **settings):
        return command.subscribe([self.host], self.config(rail, interface, **settings), "news", *options)[0]

    def publish(self, lines=FIVE_LINES, source=None, interface="eth0"):
        command.publish(source or self.peer, self.config(UDP, interface), "news", self.lab.write("lines", lines),
                        "--wait-for", 1).finish()

    def kernel_counter(self, name):
        return int(self.host.run("nstat", "--ignore", "--noupdate", "--zeros", name).split()[2])

    def carrier_changes(self):
        return int(self.host.execute("cat /host/sys/class/net/eth0/carrier_changes"))

    def expect_pings(self):
        """Frames of 1,002, 1,042 and 1,514 bytes, and fragments. Each is sent once."""
        for size in (960, 1000, 1472, 8000):
            self.peer.run("busybox", "ping", "-c", 1, "-W", 60, "-s", size, self.host.ports[0].address)

    def expect_contract(self, rail, tests, count):
        hosts = " ".join(str(host.pid) for host in self.cards)
        run = self.host.start("tests/system/xdp/card_contract", f"--gtest_filter={tests}",
                              env={"FANFARE_RAIL": json.dumps(rail), "FANFARE_HOSTS": hosts})
        report = run.finish(timeout=600).stdout.decode()
        self.assertIn(f"[  PASSED  ] {count} test", report)

    def expect_a_stopped_node_to_leave_the_host_on_the_network(self, rail, mode):
        topics = {"**": {"delivery": "best_effort"}}  # So the publisher sends on, whatever the subscriber does.
        subscriber = self.subscribe(rail, topics=topics)
        self.assertEqual(subscriber.wait_for(MODE)[1], mode)
        path, pipe = self.lab.open_pipe()
        command.publish(self.peer, self.config(UDP, topics=topics), "news", stdin=path)

        def deliver(line):
            subscriber.wait_until(lambda: pipe.write(line) and line in subscriber.stdout, f"the message {line}")

        deliver(b"before\n")
        self.expect_pings()
        subscriber.signal(signal.SIGSTOP)
        flood = self.host.ports[0].count(Direction.IN, f"{command.DATA_PACKET} meta length > 1200")
        wait_until(lambda: pipe.write((b"x" * 1300 + b"\n") * 250) and flood.packets >= FLOOD, "the flood")
        self.expect_pings()
        subscriber.signal(signal.SIGCONT)
        deliver(b"after\n")
        subscriber.signal(signal.SIGINT)
        subscriber.wait()
        self.assertGreater(command.counters(subscriber)["receive_drops"], 0, "the ring was never full")

    @contextlib.contextmanager
    def vlan(self, hosts, parent="eth0"):
        for host in hosts:
            host.execute(f"ip link add link {parent} name vlan5 type vlan id 5\n"
                         f"ip address add 10.5.0.{host.number}/24 dev vlan5; ip link set vlan5 up")
        try:
            yield
        finally:
            for host in hosts:
                host.execute("ip link delete vlan5")

    @contextlib.contextmanager
    def bond(self):
        """Of the host's card and the third host's, which stands by."""
        own, borrowed = self.host.ports[0], self.third.ports[0]
        borrowed.remove_device()
        self.host.emulator.execute(f"ip link set {borrowed.switch_port} netns {self.host.pid}")
        self.host.run("ip", "link", "add", "bond0", "type", "bond", "mode", "active-backup", "miimon", 100)
        try:
            self.host.execute(f"ip address flush dev eth0; ip link set eth0 down; ip link set eth0 master bond0\n"
                              f"ip link set {borrowed.switch_port} master bond0\n"
                              f"echo eth0 > /host/sys/class/net/bond0/bonding/primary\n"
                              f"ip address add {own.address}/24 dev bond0; ip link set bond0 up")
            yield
        finally:
            self.host.execute(f"ip link delete bond0; ip link set {borrowed.switch_port} netns 1\n"
                              f"ip address add {own.address}/24 dev eth0; ip link set eth0 up")

    def test_default_mode_costs_the_host_no_packet_and_no_carrier_even_while_the_node_is_stopped(self):
        changes = self.carrier_changes()
        self.expect_a_stopped_node_to_leave_the_host_on_the_network(DEFAULT, self.default_mode)
        self.expect_pings()
        self.assertEqual(self.carrier_changes(), changes)

    def test_zero_copy_costs_the_host_no_packet_even_while_the_node_is_stopped(self):
        self.expect_a_stopped_node_to_leave_the_host_on_the_network(ZERO_COPY, "zero_copy")

    def test_the_host_keeps_its_jumbo_frames(self):
        def set_mtu(mtu):
            for host in (self.host, self.second):
                call("ip", "link", "set", host.ports[0].switch_port, "mtu", str(mtu))
                host.execute(f"ip link set eth0 mtu {mtu}")

        self.addCleanup(set_mtu, 1500)
        for mtu, rail, mode in ((3000, ZERO_COPY, "zero_copy"), (9000, DEFAULT, "generic")):
            set_mtu(mtu)
            subscriber = self.subscribe(rail)
            self.assertEqual(subscriber.wait_for(MODE)[1], mode)
            self.publish(source=self.second)  # Both links are up again after this.
            self.second.execute(f"ping -c 1 -W 60 -s {mtu - 28} {self.host.ports[0].address}")
            subscriber.signal(signal.SIGINT)
            subscriber.wait()
        refused = command.start_subscriber(self.host, self.config(ZERO_COPY), "news")
        self.assertIn("try a smaller MTU", refused.finish(1).stderr)

    def test_zero_copy_keeps_the_contract(self):
        self.expect_contract({**ZERO_COPY, "interface": "eth0"}, "*", 16)

    def test_zero_copy_delivers_scans_through_loss(self):
        delivery.expect_delivery_through_loss(self.lab, ZERO_COPY, self.host, [self.second], samples.scans(self.lab))

    def test_only_a_spinning_node_busy_polls(self):
        def defer_interrupts(polls, nanoseconds):
            self.host.execute(f"cd /host/sys/class/net/eth0; echo {polls} > napi_defer_hard_irqs\n"
                              f"echo {nanoseconds} > gro_flush_timeout")

        self.addCleanup(defer_interrupts, 0, 0)
        defer_interrupts(2, 20_000_000)
        before = self.kernel_counter("TcpExtBusyPollRxPackets")
        subscriber = self.subscribe(ZERO_COPY, "--count", 5)
        self.publish()
        self.assertEqual(subscriber.finish().stdout, FIVE_LINES)
        self.assertEqual(self.kernel_counter("TcpExtBusyPollRxPackets"), before)

        subscriber = self.subscribe(ZERO_COPY, idle="spin")
        subscriber.wait_for("with busy polling")
        wait_until(lambda: self.publish() or self.kernel_counter("TcpExtBusyPollRxPackets") > before, "a polled packet")
        subscriber.wait_for_bytes(len(FIVE_LINES))
        self.assertTrue(subscriber.stdout.startswith(FIVE_LINES))

    def test_a_bond_receives_through_the_rings_from_either_member(self):
        with self.bond():
            subscriber = self.subscribe(DEFAULT, "--count", 10, interface="bond0")
            self.assertEqual(subscriber.wait_for(MODE)[1], "generic")
            through_kernel = self.kernel_counter("UdpInDatagrams")
            self.publish()
            self.host.ports[0].unplug()
            self.publish()
            self.assertEqual(subscriber.finish().stdout, FIVE_LINES * 2)
            self.assertEqual(self.kernel_counter("UdpInDatagrams"), through_kernel)
            self.assertNotIn(HAS_CHILDREN, subscriber.stderr)
            self.assertIn("`ethtool -K eth0 gro off`", subscriber.stderr)

            for rail, interface, words in (({**DEFAULT, "xdp_mode": "native"}, "bond0", "only generic XDP"),
                                           (ZERO_COPY, "bond0", "only generic XDP"),
                                           (DEFAULT, "eth0", "eth0 is a member of bond0")):
                refused = command.start_subscriber(self.host, self.config(rail, interface), "news")
                self.assertIn(words, refused.finish(1).stderr)

    def test_a_vlan_and_a_rail_on_its_parent_each_get_only_their_own(self):
        with self.vlan([self.host, self.second]):
            # Without shared memory, as in two containers, only the networks keep them apart.
            on_parent = self.subscribe(ZERO_COPY, "--count", 1, shared_memory=False)
            on_parent.wait_for(f"{HAS_CHILDREN} eth0")
            on_vlan = self.subscribe(UDP, "--count", 5, interface="vlan5", shared_memory=False)
            self.publish(source=self.second, interface="vlan5")
            self.assertEqual(on_vlan.finish().stdout, FIVE_LINES)
            self.publish(b"untagged\n")
            self.assertEqual(on_parent.finish().stdout, b"untagged\n")

    def test_rails_on_a_vlan_keep_the_boundaries_of_bursts(self):
        with self.vlan(self.cards):
            self.expect_contract({**DEFAULT, "interface": "vlan5"}, "*Burst*", 2)


class Igb(OnCards, LabTest):
    model = Model.IGB
    default_mode = "generic"

    def test_doctor_does_not_reset_the_card(self):
        changes = self.carrier_changes()
        report = self.host.run(command.FANFARE, "doctor", "--config", self.config(ZERO_COPY), "--timeout", "100ms")
        self.assertIn("the host has what XDP needs", report)
        self.assertEqual(self.carrier_changes(), changes)

    def test_default_mode_is_zero_copy_only_on_a_queue_that_the_host_has_given_up(self):
        # The kernel frees a queue some time after its socket has closed, and until then refuses to remove it.
        self.addCleanup(self.host.run, "sh", "-ec",
                        "ethtool -X eth0 default; until ethtool -L eth0 combined 1; do sleep 0.1; done")
        self.host.run("ethtool", "-L", "eth0", "combined", 2)
        for hosts_queues, queue, mode in ((2, 1, "generic"), (1, 0, "generic"), (1, 1, "zero_copy")):
            self.host.run("ethtool", "-X", "eth0", "equal", hosts_queues)
            subscriber = self.subscribe({**DEFAULT, "queues": [queue]}, "--count", 5)
            self.assertEqual(subscriber.wait_for(MODE)[1], mode)
            self.publish()
            self.assertEqual(subscriber.finish().stdout, FIVE_LINES)


class Virtio(OnCards, LabTest):
    model = Model.VIRTIO
    default_mode = "native"
