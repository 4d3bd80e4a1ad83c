"""A host that closes a plugin which used Fanfare, as a shared library or linked into it."""

import os
import signal
from pathlib import Path

from tests.support.harness import LabTest
from tests.support.scenarios import command


class SharedLibrary(LabTest):
    plugin = "shared_plugin.so"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.host, = cls.lab.namespaces("host")

    def close_after(self, manner):
        self.config = command.write_config(self.lab, [{"transport": "udp"}])
        loader = self.host.start("tests/system/host/loader", f"tests/system/host/{self.plugin}", self.config, manner,
                                 env={"LD_LIBRARY_PATH": os.path.abspath("tools/package")})
        loader.wait_for("^closed$")
        return loader

    def is_loaded(self, loader):
        return self.plugin in Path(f"/proc/{loader.pid}/maps").read_text()

    def end(self, loader):
        loader.signal(signal.SIGUSR1)
        return loader.finish()

    def test_a_node_that_was_left_open_goes_on_and_calls_its_log_handler(self):
        for manner in ("leak", "leak-c", "singleton"):
            with self.subTest(manner):
                loader = self.close_after(manner)
                command.subscribe([self.host], self.config, "t")
                loader.wait_for("subscriber joined")
                self.assertEqual(self.end(loader).stderr.count("destroying"), 2 if manner == "singleton" else 0)

    def test_a_node_without_a_handler_keeps_only_the_library(self):
        loader = self.close_after("leak-quietly")
        subscriber, = command.subscribe([self.host], self.config, "t", "--from", "oldest")
        subscriber.wait_for(command.STARTED, times=2)
        self.assertEqual(self.is_loaded(loader), self.plugin == "static_plugin.so")
        self.end(loader)

    def test_a_plugin_that_destroyed_its_node_is_unloaded(self):
        for manner in ("tidy", "farewell"):
            with self.subTest(manner):
                loader = self.close_after(manner)
                self.assertFalse(self.is_loaded(loader))
                self.end(loader)


class StaticLibrary(SharedLibrary):
    plugin = "static_plugin.so"
