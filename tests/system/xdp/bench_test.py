"""`fanfare bench` on an XDP rail, between namespaces."""

import json

from tests.support.harness import LabTest
from tests.support.scenarios import command


class Bench(LabTest):
    networks = 2

    def test_the_floor_waits_for_a_link_that_is_down_as_after_a_cards_reset(self):
        server_host, client_host = self.lab.namespaces("server", "client")
        config = command.write_config(self.lab, [{"transport": "xdp"}, {"transport": "udp"}])
        bench = [command.FANFARE, "bench", "--config", config, "--yield", "--duration", "100ms", "--rate", 500]

        def groups_joined():
            return server_host.run("ip", "-4", "maddress").count(" 239.")

        server_host.ports[0].unplug()  # The node has the other rail too, and the floor only this one.
        server = server_host.start(*bench, "--serve")
        server.wait_until(lambda: groups_joined() > 1, "its node to join")
        client = client_host.start(*bench, "--json")
        server.wait_until(lambda: groups_joined() == 1, "the floor to open in place of the node")
        server_host.ports[0].plug()
        _, floor = json.loads(client.finish().stdout)["results"]
        self.assertEqual(floor["name"], "bare xdp")
        self.assertGreater(floor["throughput"]["delivered"], 0)
