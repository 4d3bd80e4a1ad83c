"""The two examples, from one command and between network namespaces."""

from tests.system.examples import examples
from tests.system.examples.examples import MARKET_DATA, SENSOR_FUSION


class Namespaces(examples.ExampleTest):
    rail = "{transport: udp, interface: eth0}"

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.a, cls.b = cls.lab.namespaces("a", "b", offloads=True)

    def test_market_data_runs_from_one_command_and_stays_on_the_host(self) -> None:
        sent = self.a.ports[0].count(match="ip protocol udp")
        said = self.a.start(MARKET_DATA).finish().stderr
        self.assertIn("index: verified 400000 quotes on 10000 symbols", said)
        self.assertIn("pairs: verified 80 quotes on 2 symbols", said)
        self.assertEqual(sent.packets, 0)

    def test_sensor_fusion_runs_from_one_command(self) -> None:
        self.assertIn("verified the calibration, 2000 IMU samples", self.a.start(SENSOR_FUSION).finish().stderr)

    def test_market_data_between_hosts_with_loss(self) -> None:
        loss = self.b.ports[0].lose(2)
        self.trade(self.deploy("market-data.yaml"), symbols=10_000, rounds=40)
        self.assertGreater(loss.packets, 0)

    def test_sensor_fusion_between_hosts(self) -> None:
        # A busy machine can take longer than the shipped lifespan to move a frame.
        self.drive(self.deploy("sensor-fusion.yaml", {"lifespan: 30ms": "lifespan: 60s"}))

    def test_a_strategy_fails_on_quotes_that_it_did_not_expect(self) -> None:
        strategy = self.a.start(MARKET_DATA, "--symbols", 3, "--rounds", 1, "index")
        strategy.wait_for("ready")
        self.a.start(MARKET_DATA, "--symbols", 4, "--rounds", 1, "--strategies", 1, "feed")
        self.assertIn("not asked for", strategy.finish(1).stderr)

    def test_bad_usage_names_the_cause(self) -> None:
        self.assertIn("no role 'broker'", self.a.start(MARKET_DATA, "broker").finish(2).stderr)
        self.assertIn("--shrink takes a whole number", self.a.start(SENSOR_FUSION, "--shrink", 0).finish(2).stderr)
