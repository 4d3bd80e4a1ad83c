"""top on a real terminal, and in a pipe."""

import shlex

from tests.support.harness import wait_until
from tests.support.harness.isolation import require_tools
from tests.system.monitoring.deployment import FANFARE, Deployment


class Terminal(Deployment):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        require_tools("tmux")
        (cls.a,) = cls.lab.namespaces("a")

    def tmux(self, *command):
        return self.a.run("tmux", "-u", "-L", "top", "-f", "/dev/null", *command,
                          env={"TMUX_TMPDIR": "/dev/shm", "SHELL": "/bin/sh"})

    def wait_for_screen(self, text):
        return wait_until(lambda: text in (screen := self.tmux("capture-pane", "-p")) and screen, f"{text} on screen")

    def test_it_fits_follows_a_resize_and_gives_the_terminal_back(self):
        self.subscribe(self.a, self.config("a-subscriber-with-a-long-name"), "sensors.行情.imu")
        self.publish(self.a, self.config("a-publisher-with-a-long-name"), "sensors.行情.imu")
        top = shlex.join([FANFARE, "top", "--config", str(self.config("top"))])
        check = f'before=$(stty -g); {top}; echo "status $? $([ "$before" = "$(stty -g)" ] && echo restored)"'
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, f"trap : INT; {check}; read -r _; clear; {check}; sleep 90")
        self.addCleanup(self.tmux, "kill-server")

        narrow = self.wait_for_screen("2 nodes, 1 channel")
        self.assertRegex(narrow, r"(?m)^CHANNEL .* LOST +PUBLISHERS +SUBSCRIBERS$")
        self.assertNotIn("CONFIG", narrow)
        self.tmux("resize-window", "-x", 160, "-y", 24)
        self.assertRegex(self.wait_for_screen("CONFIG"),
                         r"sensors\.行情\.imu .* a-publisher-with-a-long-name@a +a-subscriber-with-a-long-name@a")

        for key in ("q", "C-c"):
            self.wait_for_screen("CHANNEL")
            self.tmux("send-keys", key)
            after = self.wait_for_screen("status")
            self.assertRegex(after, r"\Adefault: \d nodes?, 1 channel, \d problems?\nstatus 0 restored\n")
            self.tmux("send-keys", "Enter")

    def test_a_closed_pipe_ends_it_quietly(self):
        pipeline = self.a.start("bash", "-o", "pipefail", "-c", f"{FANFARE} top | head -n 3").finish()
        self.assertIn(b"No node is heard", pipeline.stdout)
        self.assertEqual(pipeline.stderr, "")

    def test_help_and_bad_usage(self):
        self.assertIn("fanfare top --config", self.a.run(FANFARE, "top", "--help"))
        self.assertIn("--window must be", self.a.start(FANFARE, "top", "--window", "never").finish(2).stderr)
