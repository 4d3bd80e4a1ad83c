"""Compares the binary interface of today's shared library with release 1.0's, by libabigail."""

import copy
import re
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from tests.compat import release
from tests.support.harness.isolation import require_tools

SETTINGS = ["Config", "RailConfig", "TopicConfig", "MetricsConfig", "SubscriberOptions"]
C_HANDLES = ["fanfare_node", "fanfare_publisher", "fanfare_subscriber", "fanfare_topic"]
GROW_AT_THE_END = ["fanfare::Message", "fanfare_message", "fanfare_event"]
FROZEN = ["fanfare::Event", "fanfare::DrainResult", "fanfare::CounterValue", "fanfare::DevicePort", "fanfare::Loan",
          "fanfare::Topic", "fanfare::Node", "fanfare::Publisher", "fanfare::Subscriber", "fanfare_drain_result",
          "fanfare_error"]


def describe(library):
    """The library's interface, with the types that programs only point to made opaque and nameless.

    Suppressing those types would not do: abidiff then passes over a change to any class that points to one.
    """
    interface = ElementTree.fromstring(subprocess.check_output(["abidw", "--exported-interfaces-only", library]))
    in_detail = interface.findall("abi-instr/namespace-decl[@name='fanfare']/namespace-decl[@name='detail']/class-decl")
    private = [struct for struct in in_detail if not struct.get("name").startswith("Callback<")]
    for handle in C_HANDLES:
        private += interface.findall(f"abi-instr/class-decl[@name='{handle}']")
    for struct in private:
        struct.attrib = {"name": "opaque", "is-declaration-only": "yes", "id": struct.get("id")}
        # Other types may refer to those nested in it.
        struct[:] = struct.findall("member-type")
    return interface


def definitions(interface, name):
    """The elements that define a struct, one for each source file that libabigail found it in."""
    *namespaces, struct = name.split("::")
    path = "/".join(["abi-instr", *(f"namespace-decl[@name='{namespace}']" for namespace in namespaces)])
    found = interface.findall(f"{path}/class-decl[@name='{struct}'][@size-in-bits]")
    assert found, f"{name} is not in the debug information"
    return found


def layout(interface, name):
    """The size, and each field's name, offset and type."""
    types = {element.get("id"): element for element in interface.iterfind(".//*[@id]")}
    struct = definitions(interface, name)[0]
    fields = [(field.get("name"), member.get("layout-offset-in-bits"),
               types[field.get("type-id")].get("name", "").replace("v1_0::", ""))
              for member in struct.iterfind("data-member") for field in member]
    return struct.get("size-in-bits"), fields


def with_fields_appended(interface, names):
    changed = copy.deepcopy(interface)
    integer = changed.find("abi-instr/type-decl[@name='long int']").get("id")
    for name in names:
        for struct in definitions(changed, name):
            size = struct.get("size-in-bits")
            member = ElementTree.SubElement(struct, "data-member", {"access": "public", "layout-offset-in-bits": size})
            ElementTree.SubElement(member, "var-decl", {"name": f"appended_to_{name}", "type-id": integer})
            struct.set("size-in-bits", str(int(size) + 64))
    return changed


class AbiTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        release.require()
        require_tools("abidw", "abidiff")
        cls.work = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        with ThreadPoolExecutor() as pool:
            cls.old, cls.new = pool.map(describe, [release.LIBRARY, "tools/package/libfanfare.so.1"])

    def changes(self, new):
        """abidiff's report, or nothing. Its status calls a struct that grew a mere change, so any change counts."""
        files = [self.work / "old.xml", self.work / "new.xml"]
        for interface, file in zip((self.old, new), files):
            ElementTree.ElementTree(interface).write(file)
        done = subprocess.run(["abidiff", "--no-default-suppression", "--no-added-syms", "--suppressions",
                               "tests/compat/allowed_changes.abignore", *files], capture_output=True, text=True)
        return f"status {done.returncode}\n{done.stdout}{done.stderr}" if done.returncode else ""

    def test_abidiff_finds_no_change(self):
        report = self.changes(self.new)
        self.assertFalse(report, report)

    def test_the_frozen_settings_are_laid_out_as_in_1_0(self):
        for name in SETTINGS:
            self.assertEqual(layout(self.new, f"fanfare::v1_0::{name}"), layout(self.old, f"fanfare::{name}"), name)

    def test_abidiff_sees_the_types_of_every_function(self):
        symbols = self.old.findall("elf-function-symbols/elf-symbol")
        # A constructor's or destructor's two symbols share a description, and Config's functions are suppressed.
        promised = {re.sub(r"([CD])1E", r"\g<1>2E", symbol.get("name"), count=1) for symbol in symbols}
        promised = {name for name in promised if not re.match("_ZNK?7fanfare6Config", name)}
        self.assertGreater(len(promised), 50)
        for interface in (self.old, self.new):
            described = {function.get("elf-symbol-id").partition("@")[0]
                         for function in interface.iterfind(".//function-decl[@elf-symbol-id]")}
            self.assertEqual(promised - described, set(), "add its folder to the -g line of .bazelrc")

    def test_structs_that_grow_still_start_with_the_fields_of_1_0(self):
        """The suppression that lets them grow would hide other changes too."""
        for name in GROW_AT_THE_END:
            (_, promised), (_, fields) = layout(self.old, name), layout(self.new, name)
            self.assertEqual(fields[:len(promised)], promised, name)

    def test_a_field_appended_to_a_frozen_struct_is_found(self):
        report = self.changes(with_fields_appended(self.new, FROZEN))
        self.assertEqual([name for name in FROZEN if f"appended_to_{name}'" not in report], [], report)

    def test_a_field_appended_where_the_rules_allow_it_passes(self):
        allowed = [*GROW_AT_THE_END, *(f"fanfare::{name}" for name in SETTINGS)]
        report = self.changes(with_fields_appended(self.new, allowed))
        self.assertFalse(report, report)
