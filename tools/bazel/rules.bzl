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

def fanfare_library(name, copts = [], **kwargs):
    native.cc_library(name = name, copts = COPTS + copts, linkstatic = True, **kwargs)

def fanfare_binary(name, copts = [], **kwargs):
    native.cc_binary(name = name, copts = COPTS + copts, **kwargs)

def fanfare_test(name, copts = [], linkopts = [], **kwargs):
    """A GoogleTest program. Optimising its own source would triple the time to compile it."""
    native.cc_test(
        name = name,
        copts = COPTS + ["-O0", "-U_FORTIFY_SOURCE"] + copts,
        linkopts = linkopts + ["-lgmock", "-lgtest_main", "-lgtest", "-pthread"],
        **kwargs
    )
