"""One configuration file serves several deployments through the environment, and never joins two by accident."""

from tests.support.harness import LabTest

FANFARE = "tools/fanfare"


class PlaceholdersTest(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, cls.sink = cls.lab.namespaces("source", "sink")

    def test_stages_that_share_a_file_stay_apart(self):
        config = self.lab.write("site.yaml", "domain: ${STAGE}\nrails: [{interface: ${IFACE:-eth0}}]\n")
        subscribers = {stage: [host.start(FANFARE, "sub", "t", "--count", 1, "--config", config, env={"STAGE": stage})
                               for host in (self.source, self.sink)] for stage in ("test", "prod")}
        for subscriber in sum(subscribers.values(), []):
            subscriber.wait_for("^ready$")
        for stage in subscribers:
            self.source.run(FANFARE, "pub", "t", self.lab.write(stage, f"for {stage}\n"), "--wait-for", 2,
                            "--config", config, env={"STAGE": stage})
        for stage, own in subscribers.items():
            self.assertEqual([subscriber.finish().stdout.decode() for subscriber in own], [f"for {stage}\n"] * 2)

    def test_no_command_starts_on_what_a_template_left_unfilled(self):
        for text, complaint in [
            ("domain: ${NOT_SET}", 'domain: "${NOT_SET}" needs the variable NOT_SET, which is not set; set it'),
            ("domain: !ENV STAGE", 'domain: "!ENV" is an unknown tag; remove it'),
            ("domain: !ENV ${STAGE}", 'domain: "!ENV" is an unknown tag; remove it'),
            ('rails: [{interface: ""}]', 'rails[0].interface: "" is empty; use a name that `ip link` lists'),
            ("rails: [{subnet: ${EMPTY}}]", 'rails[0].subnet: "${EMPTY}" needs the variable EMPTY, which is empty'),
        ]:
            config = self.lab.write("site.yaml", f"# Ours.\n{text}\n")
            for words in (["pub", "t", "--config"], ["sub", "t", "--config"], ["doctor", "--config"], ["check"]):
                process = self.source.start(FANFARE, *words, config, env={"STAGE": "prod", "EMPTY": ""}).finish(2)
                self.assertIn(f"site.yaml:2: {complaint}", process.stderr)

    def test_what_check_prints_loads_the_same_in_any_environment(self):
        config = self.lab.write("site.yaml", "domain: $${A}\nname: ${B}\ntopics: {'t.${A}': {type: '${A} $${A}'}}\n")
        printed = self.source.run(FANFARE, "check", config, env={"A": "a", "B": '${A}, "x": $${'})
        for line in ['domain: "$${A}"', r'name: "$${A}, \"x\": $$${"', '  "t.${A}":', '    type: "${A} $${A}"']:
            self.assertIn(line, printed.splitlines())
        self.assertEqual(self.source.run(FANFARE, "check", self.lab.write("printed.yaml", printed)), printed)
