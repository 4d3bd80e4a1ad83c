"""What the shared library exports, under which version, and what it takes from the program that loads it."""

import re
import subprocess
import unittest
from pathlib import Path

LIBRARY = "tools/package/libfanfare.so.1"
EXPORT_LIST = Path("tools/package/symbol_versions.lds")


def output(*command):
    return subprocess.check_output(command, text=True)


def defined(*arguments):
    """Maps each global symbol to nm's letter for its kind."""
    rows = output("nm", "--defined-only", "--extern-only", "--format=posix", *arguments).splitlines()
    return {name.replace("@@", "@"): kind for name, kind, *_ in map(str.split, rows) if kind != "A"}


class SymbolsTest(unittest.TestCase):
    exported = defined("--dynamic", LIBRARY)

    def test_the_first_version_is_exactly_release_1_0(self):
        promised = Path("tests/compat/symbols_v1.txt").read_text().split()
        self.assertGreater(len(promised), 50)
        self.assertEqual({symbol for symbol in self.exported if symbol.endswith("@FANFARE_1")}, set(promised))

    def test_every_public_function_is_exported(self):
        public = defined("tools/package/fanfare.o").keys()
        self.assertGreater(len(public), 50)
        missing = sorted(public - {symbol.partition("@")[0] for symbol in self.exported})
        self.assertFalse(missing, f"add to the last version in {EXPORT_LIST}:\n" + ";\n".join([*missing, ""]))

    def test_it_loads_on_a_host_without_libmlx5(self):
        needed = re.findall(r"NEEDED +(\S+)", output("objdump", "--private-headers", LIBRARY))
        self.assertIn("libibverbs.so.1", needed)
        self.assertEqual([name for name in needed if "mlx5" in name], [])

    def test_the_list_has_no_wildcard(self):
        entries = re.findall(r"(?m)^    (\S+);$", EXPORT_LIST.read_text())
        self.assertCountEqual(entries, ["*", *(symbol.partition("@")[0] for symbol in self.exported)])

    def test_no_inline_function_is_exported(self):
        self.assertEqual([symbol for symbol, kind in self.exported.items() if kind == "W"], [])

    def test_the_library_binds_nothing_of_its_own_to_the_program(self):
        bound_at_load = re.findall(r"R_\w+ +(\w+)", output("objdump", "--dynamic-reloc", LIBRARY))
        self.assertIn("__cxa_throw", bound_at_load)
        self.assertEqual([symbol for symbol in bound_at_load if "fanfare" in symbol], [])

    def test_each_later_function_that_takes_settings_has_the_tag(self):
        later = [symbol.partition("@")[0] for symbol in self.exported if not symbol.endswith("@FANFARE_1")]
        taking = re.findall(r"(?m)^.*fanfare::(?:\w*Config|SubscriberOptions)\b.*", output("c++filt", *later))
        self.assertTrue(taking)
        self.assertEqual([name for name in taking if "[abi:v1_" not in name], [], "mark it FANFARE_SETTINGS_ABI")
