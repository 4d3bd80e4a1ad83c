"""Which of an interface's addresses a rail uses."""

from tests.support.harness import Direction
from tests.support.scenarios import command
from tests.system.network import case


class Addresses(case.TwoHosts):
    def expect_only(self, pattern, rail):
        """Delivers through loss while the switch drops all that does not come from the host's address in `pattern`."""
        config = self.config(rail)
        strays = [host.ports[0].blackhole(Direction.OUT, f"{case.UDP} ip saddr != {pattern.format(host.number)}")
                  for host in self.lab.hosts]
        self.deliver_through_loss(config, [self.subscribe(self.sink, config)])
        self.assertEqual([rule.packets for rule in strays], [0, 0])

    def add_everywhere(self, pattern, *options):
        for host in self.lab.hosts:
            self.add_address(host, pattern.format(host.number), *options)

    def test_interface_with_subnet_chooses_an_alias(self):
        self.add_everywhere("10.95.0.{}/24", "label", "eth0:1")
        self.expect_only("10.95.0.{}", {"interface": "eth0", "subnet": "10.95.0.0/24"})

    def test_subnet_alone_chooses_an_alias(self):
        self.add_everywhere("10.95.0.{}/24", "label", "eth0:1")
        self.expect_only("10.95.0.{}", {"subnet": "10.95.0.0/24"})

    def test_a_label_chooses_an_alias_in_the_first_addresss_subnet(self):
        self.add_everywhere("10.1.0.10{}/24", "label", "eth0:1")
        self.expect_only("10.1.0.10{}", {"interface": "eth0:1"})

    def test_the_interfaces_name_keeps_its_first_address(self):
        self.add_everywhere("10.95.0.{}/24", "label", "eth0:1")
        self.expect_only("10.1.0.{}", {"interface": "eth0"})

    def test_a_global_address_wins_over_those_that_linux_lists_first(self):
        self.add_everywhere("169.254.7.{}/16", "scope", "link")
        self.add_everywhere("10.96.0.{}/24", "scope", "link")
        self.add_everywhere("10.97.0.{}/32", "scope", "host")
        self.expect_only("10.1.0.{}", {"interface": "eth0"})

    def test_a_link_local_address_loses_even_with_global_scope(self):
        self.add_everywhere("169.254.7.{}/16", "scope", "global")
        for host in self.lab.hosts:
            for verb in ("delete", "add"):  # Which lists it second.
                host.run("ip", "address", verb, f"{host.ports[0].address}/24", "dev", "eth0")
        self.expect_only("10.1.0.{}", {"interface": "eth0"})

    def test_a_link_local_address_serves_when_it_is_asked_for(self):
        self.add_everywhere("169.254.7.{}/16", "scope", "link")
        self.expect_only("169.254.7.{}", {"subnet": "169.254.0.0/16"})

    def test_a_subnet_that_the_interface_lacks_is_refused_with_what_the_host_has(self):
        self.add_address(self.sink, "10.95.0.2/24", "label", "eth0:1")
        said = self.refusal(self.sink, self.config({"interface": "eth0:1", "subnet": "10.1.0.0/24"}))
        self.assertIn("no network interface named 'eth0:1' has an address in 10.1.0.0/24", said)
        self.assertIn("eth0 (10.1.0.2), eth0:1 (10.95.0.2)", said)

    def test_a_rail_resumes_when_its_address_returns(self):
        self.add_everywhere("10.95.0.{}/24")
        config = self.config({"subnet": "10.95.0.0/24"})
        subscriber = self.subscribe(self.sink, config)
        self.sink.run("ip", "address", "delete", "10.95.0.2/24", "dev", "eth0")
        subscriber.wait_for(command.rail_down(0))
        self.sink.run("ip", "address", "add", "10.95.0.2/24", "dev", "eth0")
        subscriber.wait_for(command.rail_up(0))
        self.deliver_through_loss(config, [subscriber])


class Loopback(case.TwoHosts):
    def test_the_default_rail_ignores_a_service_address_on_loopback(self):
        self.add_address(self.source, "10.98.0.1/32", device="lo")
        config = self.config({}, shared_memory=False)
        subscriber = self.subscribe(self.source, config)
        self.assertNotIn("10.98.0.1", self.source.run("ss", "-Huan"))
        self.deliver(config, [subscriber])

    def test_an_alias_of_loopback_takes_replies(self):
        self.add_address(self.source, "127.0.1.1/24", "label", "lo:1", device="lo")
        config = self.config({"interface": "lo:1"}, shared_memory=False)
        self.deliver(config, [self.subscribe(self.source, config)])
