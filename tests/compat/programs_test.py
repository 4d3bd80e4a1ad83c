"""C and C++ programs of release 1.0 on today's library: as they were built, and rebuilt unchanged."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.compat import release
from tests.compat.v1_test import LAYOUTS
from tests.support.harness import LabTest
from tools.package import stage

LIBRARIES = Path("tools/package").absolute()
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wno-switch"]
SANITIZED = os.environ["FANFARE_SANITIZED"] == "1"


class Programs:
    """The cases. A subclass says which headers they are compiled with, and which library they are linked to."""

    networks = 2
    headers: Path
    library: Path

    @classmethod
    def setUpClass(cls):
        release.require()
        super().setUpClass()
        (cls.host,) = cls.lab.namespaces("user")

    def start(self, source, *arguments):
        is_c = Path(source).suffix == ".c"
        if SANITIZED:
            compiler = ["clang" if is_c else "clang++", "-fsanitize=address,undefined", "-fno-sanitize-recover=all",
                        "-fsanitize-link-c++-runtime", "-gline-tables-only"]
        else:
            compiler = ["gcc" if is_c else "g++"]
        program = self.lab.directory / Path(source).name.replace(".", "_")
        subprocess.run([*compiler, "-std=c99" if is_c else "-std=c++20", *WARNINGS, f"-I{self.headers}", source,
                        self.library, "-lstdc++", "-o", program], check=True)
        return self.host.start(program, *arguments, env={"LD_LIBRARY_PATH": str(LIBRARIES)})

    def output(self, source, *arguments):
        return self.start(source, *arguments).finish().stdout.decode()

    def test_cpp_with_several_rails_and_topics(self):
        self.assertEqual(self.output("tests/compat/several_rails_v1.cc"), "ok\n")

    def test_c_with_several_rails_and_topics(self):
        self.assertNotEqual(stage.read_version(), "1.0.0")
        self.assertEqual(self.output("tests/compat/several_rails_v1.c").splitlines(), [
            stage.read_version(), "orders: hello", "1 complete", "md.eq: hello, timestamped", "1 complete",
            "camera: hello", "1 complete"])

    # These two come from the release's own commit, so nobody can adapt them.

    def test_the_whole_cpp_api(self):
        folder = release.SOURCE / "tests/compat"
        self.assertEqual(self.output(folder / "cpp_api_v1.cc", folder / "every_key_v1.yaml"), "ok\n")

    def test_a_c_relay(self):
        sub = self.host.start(release.COMMAND, "sub", "out", "--count", 2)
        sub.wait_for("^ready$")
        relay = self.start(release.SOURCE / "tests/compat/c_api_v1.c")
        relay.wait_for("^ready")
        self.host.run(release.COMMAND, "pub", "in", self.lab.write("message", "hello\n"), "--wait-for", 1)
        self.assertEqual(relay.finish().stdout.decode(), LAYOUTS)
        self.assertEqual(sub.finish().stdout, b"hello\nin\n")


class BuiltAgainst10(Programs, LabTest):
    headers = release.PREFIX / "include"
    library = release.LIBRARY


class Rebuilt(Programs, LabTest):
    library = LIBRARIES / "libfanfare.so.1"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.headers = cls.lab.directory / "include"
        (cls.headers / "fanfare").mkdir(parents=True)
        for header in stage.listed("headers"):
            shutil.copy(header, cls.headers / "fanfare")


class Relinked(Programs, LabTest):
    """Object code from 1.0's headers, such as a vendor's static library, that is linked to today's library."""

    headers = release.PREFIX / "include"
    library = LIBRARIES / "libfanfare.so.1"
