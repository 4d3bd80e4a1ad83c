load("//tools/bazel:rules.bzl", "fanfare_library", "fanfare_test")

fanfare_library(
    name = "cases",
    testonly = True,
    srcs = glob(["*_cases.cc"]),
    hdrs = ["bus.h"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    one_unit = True,
    deps = [
        "//config:units",
        "//middleware:fanfare",
        "//middleware/local",
        "//middleware/topic",
        "//tests/integration/api:listener",
        "//tools/examples:example",
    ],
    alwayslink = True,
)

fanfare_test(
    name = "workloads_test",
    tags = ["sanitize"],
    deps = [":cases"],
)
