"""Runs the examples' roles on separate hosts. Each role checks its own data and fails if it is wrong."""

from pathlib import Path

from tests.support.harness import Host, LabTest, Process

MARKET_DATA = "tools/examples/market_data"
SENSOR_FUSION = "tools/examples/sensor_fusion"


class ExampleTest(LabTest):
    a: Host
    b: Host
    rail: str

    def deploy(self, name: str, changes: dict[str, str] | None = None) -> Path:
        """The shipped configuration, with a rail added."""
        text = Path("config/examples", name).read_text()
        for old, new in (changes or {}).items():
            self.assertIn(old, text)
            text = text.replace(old, new)
        return self.lab.write(name, f"{text}rails: [{self.rail}]\n")

    def trade(self, config: Path, symbols: int, rounds: int) -> None:
        """Both strategies run on the feed's host, and again on the other."""
        command = [MARKET_DATA, "--config", config, "--symbols", symbols, "--rounds", rounds]
        local, remote = (host.start(*command, "index", "pairs") for host in (self.a, self.b))
        for strategies in (local, remote):
            strategies.wait_for(": ready$", times=2)
        self.a.start(*command, "--strategies", 4, "feed").finish()
        for strategies, shared in ((local, 9), (remote, 0)):
            said = strategies.finish().stderr
            self.assertIn(f"index: verified {symbols * rounds} quotes on {symbols} symbols, {shared} streams", said)
            self.assertIn(f"pairs: verified {2 * rounds} quotes on 2 symbols", said)

    def drive(self, config: Path, *options: str | int) -> Process:
        """The fusion process starts on the other host once the calibration has been published."""
        command = [SENSOR_FUSION, "--config", config, "--seconds", 1, *options]
        sensors = self.a.start(*command, "sensors")
        sensors.wait_for("calibrated")
        fusion = self.b.start(*command, "fusion").finish()
        sensors.finish()
        self.assertRegex(fusion.stderr, r"the calibration, 1000 IMU samples and [1-9]\d* frames .* slept [1-9]")
        return fusion
