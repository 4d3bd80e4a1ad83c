"""Bazel's C++ rules with the flags that all of Fanfare shares."""

COPTS = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Wconversion",
    "-Wno-sign-conversion",
    "-Wno-missing-field-initializers",
    "-fvisibility=hidden",
    "-fvisibility-inlines-hidden",
]

C_COPTS = [
    "-std=c99",
    "-Wall",
    "-Wextra",
    "-Wpedantic",
]

def _one_unit(name, srcs):
    """Returns a file that includes all of `srcs`. Most of a file's time goes into headers, which this parses once."""
    lines = " ".join(["'#include \"{}/{}\"'".format(native.package_name(), src) for src in srcs])
    native.genrule(name = name + "_unit", outs = [name + "_unit.cc"], cmd = "printf '%s\\n' " + lines + " > $@")
    return name + "_unit.cc"

def fanfare_library(name, copts = [], one_unit = False, **kwargs):
    """A static library. With `one_unit` its sources are compiled together, so their private names must differ."""
    if one_unit:
        kwargs["textual_hdrs"] = kwargs["srcs"]
        kwargs["srcs"] = [_one_unit(name, kwargs["srcs"])]
        copts = copts + ["-Wno-unknown-warning-option", "-Wno-subobject-linkage"]
    native.cc_library(name = name, copts = COPTS + copts, linkstatic = True, **kwargs)

def fanfare_binary(name, copts = [], **kwargs):
    native.cc_binary(name = name, copts = COPTS + copts, **kwargs)

def fanfare_test(name, copts = [], linkopts = [], deps = [], **kwargs):
    """A GoogleTest program. Optimising its own source would triple the time to compile it."""
    native.cc_test(
        name = name,
        copts = COPTS + ["-O0", "-U_FORTIFY_SOURCE"] + copts,
        linkopts = linkopts + select({
            "//tools/bazel:gtest_from_source": ["-pthread"],
            "//conditions:default": ["-lgmock", "-lgtest_main", "-lgtest", "-pthread"],
        }),
        deps = deps + select({
            "//tools/bazel:gtest_from_source": ["@googletest_source//:gtest_main"],
            "//conditions:default": [],
        }),
        **kwargs
    )

def fanfare_fuzzer(
        name,
        corpus = [],
        dictionary = None,
        runs = 20000,
        args = [],
        copts = [],
        linkopts = [],
        tags = [],
        **kwargs):
    """A libFuzzer program, for --config=asan or --config=fuzz. As a test it makes a short run with a fixed seed.

    Args:
      name: The target. Its `srcs` define LLVMFuzzerTestOneInput.
      corpus: Files to start from, one input each.
      dictionary: A file of tokens in libFuzzer's format.
      runs: How many inputs the test tries.
      args: More libFuzzer flags.
      copts: As for cc_test.
      linkopts: As for cc_test.
      tags: More tags, beside `fuzz`.
      **kwargs: As for cc_test.
    """
    flags = ["-seed=1", "-runs={}".format(runs)]
    if corpus:
        flags.append("-seed_inputs=" + ",".join(["$(rootpath {})".format(seed) for seed in corpus]))
    if dictionary:
        flags.append("-dict=$(rootpath {})".format(dictionary))
    native.cc_test(
        name = name,
        args = flags + args,
        copts = COPTS + copts,
        data = corpus + ([dictionary] if dictionary else []),
        linkopts = linkopts + ["-fsanitize=fuzzer"],
        tags = ["fuzz"] + tags,
        **kwargs
    )
