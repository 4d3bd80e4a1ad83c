"""The man page and the bash completion, as installed: `man` renders the one, and an interactive bash uses the other."""

import os
import pty
import re
import select
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.support.harness.isolation import require_tools
from tests.support.harness.process import PATIENCE
from tools.package import deb, man_page, stage

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
TAB, INSERT_ALL, LEFT = "\t", "\x1b*", "\x02"


def setUpModule():
    global WORK, PREFIX, UNPACKED
    require_tools("man", "lexgrog", "dpkg-shlibdeps")
    WORK = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    PREFIX, UNPACKED = WORK / "my programs", WORK / "root/usr"
    stage.stage(PREFIX, PREFIX, Path("lib"))
    subprocess.run(["dpkg-deb", "--extract", deb.build(WORK / "packing", WORK), UNPACKED.parent], check=True)


def environment(prefix):
    return {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(WORK), "LC_ALL": "C.UTF-8", "TERM": "dumb"}


def printed_help():
    """Each command's --help, which reaches the user by another route than --help=json."""
    def said(*words):
        return subprocess.check_output([PREFIX / "bin/fanfare", *words, "--help"], text=True)

    helps = {name: said(name) for name in re.findall(r"(?m)^  (\w+)  ", said())}
    assert {"pub", "top", "doctor", "escape"} <= helps.keys()
    return helps


def options_in(help_text):
    return re.findall(r"(?m)^  (--[\w-]+)", help_text)


def one_line(text):
    return " ".join(text.split())


class ManPageTest(unittest.TestCase):
    def man(self, prefix, *arguments):
        """It finds the page from PATH alone."""
        done = subprocess.run(["man", "--warnings=w", *arguments], env=environment(prefix) | {"MANWIDTH": "200"},
                              capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def test_man_finds_it_under_a_prefix_and_in_the_package(self):
        self.assertEqual(self.man(PREFIX, "--where", "fanfare"), f"{PREFIX}/share/man/man1/fanfare.1\n")
        packaged = self.man(UNPACKED, "--where", "fanfare").strip()
        self.assertEqual(packaged, f"{UNPACKED}/share/man/man1/fanfare.1.gz")
        self.assertIn('"fanfare - publish', subprocess.check_output(["lexgrog", packaged], text=True))

    def test_it_says_all_that_each_commands_help_says(self):
        for prefix in (PREFIX, UNPACKED):
            page = self.man(prefix, "fanfare")
            self.assertIn(f"Fanfare {stage.read_version()}", page)
            for name, text in printed_help().items():
                section = one_line(re.search(rf"(?ms)^   {name}\n(.*?)^ {{0,3}}\S", page)[1])
                text = re.sub(r"(?m)^Usage: |^Options:$|^  -h \[ --help.*", "", text)
                self.assertEqual(section, one_line(text))

    def test_the_files_that_it_names_are_installed(self):
        for prefix, final in ((PREFIX, str(PREFIX)), (UNPACKED, "/usr")):
            named = re.findall(rf"(?m)^ +{re.escape(final)}/(\S+)$", self.man(prefix, "fanfare"))
            self.assertEqual([(prefix / name).exists() for name in named], [True] * 3)

    def test_help_text_is_never_taken_for_roff(self):
        text = ".SPX\n'a' \\fB --b `c` ~d ^e \"f\" 5 µs"
        page = WORK / "text.1"
        page.write_text(f'.TH A 1\n.SH NAME\n{man_page.roff(text)}\n')
        self.assertIn(one_line(text), one_line(self.man(PREFIX, "--local-file", page)))


class Completion:
    """The cases, for a TestCase whose `start_up` gives a prefix and the commands that make bash ready."""

    @classmethod
    def setUpClass(cls):
        prefix, start_up = cls.start_up()
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(dir=WORK)))
        topics = "topics: {orders: {}, md.eq.*: {}, 'fx:EUR': {}, 'x$(>ran)': {}, \"it's\": {}}"
        for path in (folder / "site.yaml", folder / "my site.yaml", WORK / "home.yaml"):
            path.write_text(topics)
        os.mkfifo(folder / "pipe")
        (folder / "data").mkdir()
        cls.folder = folder

        # Ctrl-T reports the line as it stands, and clears it.
        (folder / ".start").write_text(start_up + """
            bind -x '"\\C-t": printf "\\n<<%s>>\\n" "$READLINE_LINE"; READLINE_LINE='
            PS1='ready> '""")
        cls.terminal, far_end = pty.openpty()
        cls.addClassCleanup(os.close, cls.terminal)
        bash = subprocess.Popen(["setsid", "--ctty", "bash", "--rcfile", ".start", "-i"], cwd=folder,
                                env=environment(prefix) | {"INPUTRC": "/dev/null", "COLUMNS": "500"},
                                stdin=far_end, stdout=far_end, stderr=far_end)
        os.close(far_end)
        cls.addClassCleanup(bash.wait)
        cls.addClassCleanup(bash.kill)
        cls.read_until("ready> ")

    @classmethod
    def read_until(cls, pattern):
        shown = b""
        while not (found := re.search(pattern, shown.decode(errors="replace"), re.DOTALL)):
            assert select.select([cls.terminal], [], [], PATIENCE)[0], f"bash showed only {shown!r}"
            shown += os.read(cls.terminal, 4096)
        return found

    def line_after(self, keys):
        os.write(self.terminal, f"{keys}\x14".encode())
        found = self.read_until("<<(.*)>>.*ready> ")
        self.assertNotIn("bash:", found.string)
        return found[1]

    def offered(self, typed):
        before = typed[:typed.rindex(" ")]
        return sorted(self.line_after(typed + INSERT_ALL).removeprefix(before).split())

    def assert_completes(self, *cases):
        for typed, added in cases:
            self.assertEqual(self.line_after(typed + TAB), typed + added)

    def test_it_offers_every_command_and_option_that_the_help_has(self):
        helps = printed_help()
        self.assert_completes(("fanfare doc", "tor "), ("fanfare help unes", "cape "), ("fanfare --v", "ersion "))
        self.assertEqual(self.offered("fanfare "), sorted(helps))
        for name, text in helps.items():
            self.assertEqual(self.offered(f"fanfare {name} -"), sorted([*options_in(text), "--help"]))

    def test_it_offers_an_option_once_and_only_where_one_may_stand(self):
        self.assert_completes(("fanfare sub t --config=a --counters --co", "unt "), ("fanfare devices ", "--help "),
                              ("fanfare sub t --count --ver", ""), ("fanfare escape -- --he", ""),
                              ("fanfare nosuch --he", ""), ("fanfare sub t --verbose --ob", "serve "))

    def test_it_completes_choices(self):
        self.assert_completes(("fanfare sub t --from o", "ldest "), ("fanfare sub t --from=o", "ldest "),
                              ("fanfare pub t --format 'w", "hole' "),
                              ("fanfare sub t --from=", ""))
        self.assertEqual(self.offered("fanfare pub t --format "), ["lines", "u16", "whole"])
        self.assertEqual(self.line_after("fanfare sub --from o t" + 2 * LEFT + TAB), "fanfare sub --from oldest t")

    def test_it_completes_files_only_where_a_file_belongs(self):
        self.assert_completes(("fanfare check si", "te.yaml "), ("fanfare top --config my", "\\ site.yaml "),
                              ("fanfare top --config=si", "te.yaml "), ("fanfare pub t site.yaml da", "ta/"),
                              ("fanfare pub --rate 5 fx:EUR si", "te.yaml "), ("fanfare pub --rate 5 si", ""),
                              ("fanfare pub t --rate si", ""), ("fanfare sub t si", ""))

    def test_it_completes_the_topics_that_the_configuration_declares(self):
        self.assert_completes(("fanfare pub --config site.yaml o", "rders "), ("fanfare check site.yaml o", "rders "),
                              ("fanfare pub --config=my\\ site.yaml o", "rders "),
                              ("fanfare pub --config ~/home.yaml fx:", "EUR "),
                              ("fanfare sub --config site.yaml m", "d.eq.\\* "),
                              ("fanfare sub --config 'my site.yaml' 'm", "d.eq.*' "),
                              ("fanfare pub --config site.yaml m", ""), ("fanfare pub --config pipe o", ""))

    def test_it_runs_neither_what_is_typed_nor_a_topic(self):
        self.assert_completes(("fanfare sub --config site.yaml x", "\\$\\(\\>ran\\) "),
                              ("fanfare sub --config site.yaml \"x", ""),
                              ("fanfare sub --config site.yaml i", "t\\'s "),
                              ("fanfare sub --config '$(>ran)' '--$(>ran)' --a$(>ran) --b$(>ran)=1 o", ""))
        self.assertFalse((self.folder / "ran").exists())


class SourcedFromAPrefix(Completion, unittest.TestCase):
    @staticmethod
    def start_up():
        return PREFIX, f"set -u; source '{PREFIX / stage.COMPLETION}'"


class LoadedFromThePackageOnDemand(Completion, unittest.TestCase):
    @staticmethod
    def start_up():
        if not BASH_COMPLETION.exists():
            raise unittest.SkipTest("bash-completion is not installed")
        return UNPACKED, f"XDG_DATA_DIRS={UNPACKED}/share; source {BASH_COMPLETION}"
