"""Compiles or loads every C, C++ and YAML sample in README.md and docs/, against an installed Fanfare."""

import re
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path

from tools.package.stage import stage

PAGES = [*Path().glob("README.md"), *sorted(Path("docs").rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\S*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PROMETHEUS = ["-lprometheus-cpp-pull", "-lprometheus-cpp-core"]
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)


def samples(*languages):
    """Yields the page, line and text of each."""
    for page in PAGES:
        text = page.read_text()
        for block in FENCE.finditer(text):
            if block[2] in languages:
                yield page, text.count("\n", 0, block.start(3)) + 1, textwrap.dedent(block[3])


def anchors(page):
    """What may follow the page's name in a link: nothing, or a heading as GitHub spells it."""
    if not page.exists():
        return set()
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {"", *("#" + re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


def complaint(*command, source=""):
    done = subprocess.run(list(map(str, command)), input=source, capture_output=True, text=True)
    return (done.stderr or "failed") if done.returncode else ""


class SamplesTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        stage(cls.prefix, cls.prefix, Path("lib"))

    def compile(self, compiler, surroundings, page, line, code):
        """Links a whole program. Anything else must compile, as statements or as definitions."""
        compiler = [*compiler, "-Wall", "-Wextra", "-Wno-unused", "-Wno-unused-parameter",
                    "-Werror", "-iquote.", f"-I{self.prefix}/include", "-"]
        origin = f'#line {line} "{page}"\n'
        if re.search(r"\bint main\(", code):
            link = ["-o", self.prefix / "sample", f"-L{self.prefix}/lib", "-lfanfare", *PROMETHEUS]
            return complaint(*compiler, *link, source=origin + code)
        head = "\n".join([f"#include {surroundings}", *INCLUDE.findall(code), ""])
        body = origin + INCLUDE.sub("", code)
        statements = complaint(*compiler, "-fsyntax-only", source=f"{head}void sample(void) {{\n{body}}}")
        return statements if statements and complaint(*compiler, "-fsyntax-only", source=head + body) else ""

    def compile_cxx(self, *sample):
        return self.compile(["g++", "-std=c++20", "-xc++"], '"tests/project/docs/surroundings.h"', *sample)

    def compile_c(self, *sample):
        return self.compile(["gcc", "-std=c99", "-xc"], "<fanfare/fanfare_c.h>", *sample)

    def load(self, page, line, yaml):
        file = self.prefix / f"{page.stem}-line-{line}.yaml"
        file.write_text(yaml)
        return complaint(self.prefix / "bin/fanfare", "check", file)

    def assert_all_pass(self, check, *languages):
        complaints = [check(*sample) for sample in samples(*languages)]
        self.assertTrue(complaints, "found no samples")
        self.assertFalse(any(complaints), "\n" + "".join(complaints))

    def test_cxx_samples_compile(self):
        self.assert_all_pass(self.compile_cxx, "cpp", "c++", "cc")

    def test_c_samples_compile(self):
        self.assert_all_pass(self.compile_c, "c")

    def test_yaml_samples_load(self):
        self.assert_all_pass(self.load, "yaml", "yml")

    def test_a_wrong_sample_is_caught(self):
        self.assertIn("page.md:7:", self.compile_cxx(Path("page.md"), 7, 'node.publicist("a");\n'))
        self.assertIn("page.md:7:", self.compile_c(Path("page.md"), 7, "fanfare_node_open();\n"))
        self.assertIn("domian", self.load(Path("page.md"), 7, "domian: a\n"))

    def test_links_between_pages_lead_somewhere(self):
        broken = [
            f"{page}: {target}{anchor}"
            for page in PAGES
            for target, anchor in re.findall(r"\]\(([\w./-]+\.md|(?=#))(#[^)]*)?\)", page.read_text())
            if anchor not in anchors(page.parent / (target or page.name))
        ]
        self.assertEqual(broken, [])
