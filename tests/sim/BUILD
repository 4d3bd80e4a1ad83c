load("//tools/bazel:rules.bzl", "fanfare_binary", "fanfare_library", "fanfare_test")

package(default_testonly = True)

# The only part that sees inside a node.
fanfare_library(
    name = "process",
    srcs = [
        "host.cc",
        "network.cc",
        "process.cc",
        "reception.cc",
    ],
    hdrs = [
        "host.h",
        "network.h",
        "process.h",
        "random.h",
        "reception.h",
        "scheduler.h",
    ],
    one_unit = True,
    deps = ["//middleware/node:runtime"],
)

fanfare_library(
    name = "world",
    srcs = [
        "actors.cc",
        "checker.cc",
        "world.cc",
    ],
    hdrs = [
        "actors.h",
        "checker.h",
        "world.h",
    ],
    one_unit = True,
    visibility = ["//tests:__subpackages__"],
    deps = [":process"],
)

fanfare_library(
    name = "seeded_run",
    srcs = [
        "audit.cc",
        "plan.cc",
        "seeded_run.cc",
        "trace.cc",
        "turmoil.cc",
    ],
    hdrs = [
        "audit.h",
        "plan.h",
        "seeded_run.h",
        "trace.h",
        "turmoil.h",
    ],
    copts = ["-O1"],
    one_unit = True,
    deps = [":world"],
)

fanfare_binary(
    name = "run_seeds",
    srcs = ["run_seeds.cc"],
    deps = [":seeded_run"],
)

# One unit, because GoogleTest's headers take longer to compile than the cases.
fanfare_library(
    name = "cases",
    srcs = glob(
        ["*_test.cc"],
        exclude = ["limits_test.cc"],
    ),
    hdrs = ["fixture.h"],
    alwayslink = True,
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    one_unit = True,
    deps = [":seeded_run"] + select({
        "//tools/bazel:gtest_from_source": ["@googletest_source//:gtest_main"],
        "//conditions:default": [],
    }),
)

fanfare_test(
    name = "sim_test",
    tags = [
        "portable",
        "sanitize",
    ],
    deps = [":cases"],
)

fanfare_test(
    name = "limits_test",
    srcs = [
        "fixture.h",
        "limits_test.cc",
    ],
    deps = [":world"],
)
