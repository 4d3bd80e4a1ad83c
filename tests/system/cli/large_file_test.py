"""A file of the largest size that is no configuration is refused in little memory, and one that is still loads."""

import json
import subprocess
import unittest

FILE_BYTES = 1 << 20
HEAP_BYTES = 12 << 20


def check(text, *limit):
    return subprocess.run([*limit, "tools/fanfare", "check", "/dev/stdin"], input=text, capture_output=True, timeout=90)


class LargeFileTest(unittest.TestCase):
    def assert_refused(self, start, repeated, complaint, encoding="utf-8"):
        text = (start + repeated * (FILE_BYTES // len(repeated))).encode(encoding)[:FILE_BYTES]
        done = check(text, "prlimit", f"--data={HEAP_BYTES}")
        self.assertEqual(done.returncode, 2, (repeated, encoding, done.stderr))
        self.assertRegex(done.stderr.decode(), rf"^fanfare: /dev/stdin:\d+: .*{complaint}", (repeated, encoding))

    def test_deep_nesting(self):
        for repeated in ["[", "{", "[{", "[\n", "- ", "? ", "{a: ", '["]",', "[ # ]\n", "&a [", "!!seq ["]:
            for start in ["", "name:\n  "]:
                self.assert_refused(start, repeated, "nested more than 16 deep")

    def test_deep_nesting_in_wide_encodings(self):
        for encoding in ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]:
            for repeated in ["[", "{", "- "]:
                self.assert_refused("", repeated, "nested more than 16 deep", encoding)

    def test_deep_nesting_after_a_long_comment(self):
        self.assert_refused(f"# {'word ' * 200}\n" * 500, "[", "nested more than 16 deep")

    def test_endless_lists_and_mappings(self):
        for start, repeated in [("[", ","), ("[", "a,"), ("[", "[],"), ("", "-\n")]:
            self.assert_refused(start, repeated, "more than 4096 items")
        self.assert_refused("{", "a,", "duplicate key")
        self.assert_refused("{", ",", "where a key belongs")

    def test_endless_text_after_a_syntax_error(self):
        for start, repeated in [("", "&a "), ("[", '"" '), ('["a" "b" ', "[")]:
            self.assert_refused(start, repeated, "not YAML")

    def test_thousands_of_topics_load_in_any_style(self):
        config = {"rails": [{}], "topics": {f"md.[{i}]": {"type": "{'[", "group": i % 256} for i in range(2000)}}
        block = "rails:\n- {}\ntopics:\n" + "".join(f"  {name}: {json.dumps(keys)} # [[[\n"
                                                    for name, keys in config["topics"].items())
        printed = check(block.encode()).stdout
        self.assertEqual(printed.count(b"    type: \"{'[\"\n"), 2000)
        for text in [json.dumps(config).encode(), json.dumps(config, indent=1).encode("utf-16")]:
            self.assertEqual(check(text).stdout, printed)
