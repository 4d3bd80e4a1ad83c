"""A node starts on the rails that its host has, and takes up the others when they appear."""

import re

from tests.support.scenarios import command
from tests.system.network import case

BY_NAME = [{"interface": "eth0"}, {"interface": "eth1"}]


class LateRail(case.TwoHosts):
    networks = 2

    def deliver_on(self, rail, config, subscriber):
        self.source.ports[1 - rail].blackhole()
        self.deliver_through_loss(config, [subscriber], rail)

    def rails_up(self):
        return dict(re.findall(r'fanfare_rail_up\{.*\brail="(.*?)".*\} (\d)', command.scrape(self.sink)))

    def test_the_rail_that_exists_delivers(self):
        for rail in (0, 1):
            self.sink.ports[rail].remove_device()
            config = self.config(*BY_NAME)
            subscriber = self.subscribe(self.sink, config)
            subscriber.wait_for(f"{command.rail_down(rail)}.*no network interface named 'eth{rail}' exists")
            self.deliver_through_loss(config, [subscriber], 1 - rail)
            self.sink.ports[rail].add_device()

    def test_an_interface_is_taken_up_when_it_appears(self):
        self.sink.ports[1].remove_device()
        config = self.config(*BY_NAME, **command.METRICS)
        subscriber = self.subscribe(self.sink, config)
        subscriber.wait_for(command.rail_down(1))
        names = [f"{rail}:{self.transport}:eth{rail}" for rail in (0, 1)]
        self.assertEqual(self.rails_up(), dict(zip(names, "10")))
        self.sink.ports[1].add_device()
        subscriber.wait_for(command.rail_up(1))
        self.assertEqual(self.rails_up(), dict(zip(names, "11")))
        self.deliver_on(1, config, subscriber)

    def test_an_address_is_taken_up_when_it_appears(self):
        self.add_address(self.source, "10.95.0.1/24")
        config = self.config({"subnet": "10.95.0.0/24"}, BY_NAME[1], redundancy="failover")
        subscriber = self.subscribe(self.sink, config)
        subscriber.wait_for(f"{command.rail_down(0)} {self.transport}:10.95.0.0/24: .*has an address in 10.95.0.0/24")
        self.add_address(self.sink, "10.95.0.2/24")
        subscriber.wait_for(command.rail_up(0))
        self.deliver_on(0, config, subscriber)

    def test_an_interface_that_appears_unfit_is_reported_as_down_again(self):
        self.sink.ports[1].remove_device()
        subscriber = self.subscribe(self.sink, self.config(BY_NAME[0], {**BY_NAME[1], "packet_size": 1600}))
        subscriber.wait_for(command.rail_down(1))
        self.sink.ports[1].add_device()
        subscriber.wait_for(f"{command.rail_down(1)}.*needs an MTU of 1628, but eth1 has 1500")
        self.addCleanup(self.sink.run, "ip", "link", "set", "eth1", "mtu", 1500)
        self.sink.run("ip", "link", "set", "eth1", "mtu", 1628)
        subscriber.wait_for(command.rail_up(1))

    def test_a_node_with_none_of_its_rails_fails_and_names_each(self):
        said = self.refusal(self.sink, self.config({"interface": "eht0"}, {"subnet": "10.95.0.0/24"}))
        self.assertRegex(said, "Rail 0: .*'eht0'.*eth0 .10.1.0.2.*Rail 1: .*10.95.0.0/24")

    def test_a_node_without_its_only_rail_fails(self):
        self.assertIn("no network interface named 'eht0'", self.refusal(self.sink, self.config({"interface": "eht0"})))

    def test_a_mistake_other_than_absence_fails_beside_a_rail_that_works(self):
        config = self.config(BY_NAME[0], {**BY_NAME[1], "packet_size": 1600})
        self.assertIn("needs an MTU of 1628", self.refusal(self.sink, config))


class OtherTransports(case.TwoHosts):
    def test_an_absent_hca_leaves_the_udp_rail(self):
        config = self.config({"transport": "verbs", "join": "direct", "device": "absent_0"}, BY_NAME[0])
        subscriber = self.subscribe(self.sink, config)
        subscriber.wait_for(f"{command.rail_down(0)} verbs:absent_0/1: .*no RDMA device")
        self.deliver_through_loss(config, [subscriber])

    def test_an_absent_hca_and_an_absent_interface_fail(self):
        config = self.config({"transport": "verbs", "join": "direct", "device": "absent_0"}, {"interface": "eht0"})
        self.assertRegex(self.refusal(self.sink, config), "Rail 0: .*no RDMA device.*Rail 1: .*'eht0'")

    def test_xdp_without_its_capabilities_fails_before_its_interface_appears(self):
        config = self.config(BY_NAME[0], {"transport": "xdp", "interface": "eth7"})
        self.assertIn("XDP needs CAP_NET_RAW", self.refusal(self.sink, config))

    def test_doctor_calls_an_absent_rail_a_problem(self):
        config = self.config(BY_NAME[0], {"interface": "eth7"})
        doctor = self.sink.start(command.FANFARE, "doctor", "--config", config, "--timeout", "100ms").finish(1)
        self.assertRegex(doctor.stdout.decode(), "PROBLEM +no network interface named 'eth7'")
