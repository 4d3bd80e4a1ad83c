"""top, a scrape and the dissector, over real verbs."""

from tests.support.harness.isolation import require_tools
from tests.support.harness.process import call
from tests.system.monitoring.capture import check_a_lossy_transfer, values
from tests.system.monitoring.deployment import Deployment, total


class SoftRoce(Deployment):
    transport = "verbs"
    rate = 100

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        require_tools("tshark", "dumpcap", "promtool", "curl")
        cls.a, cls.b = cls.lab.guests("a", "b")
        (cls.outside,) = cls.lab.namespaces("outside")

    def test_top_and_a_scrape(self):
        subscriber = self.subscribe(self.b, self.config("risk"))
        self.publish(self.a, self.config("feed"), size=100)
        subscriber.wait_for_bytes(1)

        def shows_the_flow(view):
            return any(channel["messages_per_second"] and channel["subscribers"] for channel in view["channels"])

        view = self.watch(self.b, shows_the_flow, "the flow")
        self.assertEqual({(node["name"], node["host"]) for node in view["nodes"]}, {("feed", "a"), ("risk", "b")})
        for node in view["nodes"]:
            self.assertRegex(f"{node['rails'][0]['name']} {node['rails'][0]['state']}", r"^verbs:\S+ up$")

        scrape = self.scrape(self.outside, self.b)
        call("promtool", "check", "metrics", stdin=scrape)
        self.assertGreater(total(scrape, "fanfare_messages_delivered_total", 'channel="orders"'), 0)
        self.assertGreater(total(scrape, "fanfare_packets_received_total", 'rail="0:verbs:'), 0)
        self.assertGreater(total(scrape, "fanfare_receive_queue_low_water_packets"), 0)

    def test_the_dissector(self):
        frames = check_a_lossy_transfer(self, self.a, self.b)
        for protocols in set(values(frames, "frame.protocols")):
            self.assertIn("infiniband", protocols)
