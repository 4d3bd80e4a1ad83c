load("//tests/harness:rules.bzl", "lab_test")
load("//tools/bazel:rules.bzl", "fanfare_binary", "fanfare_library", "fanfare_test")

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
        "//tests/api:listener",
        "//tools/examples:example",
    ],
    alwayslink = True,
)

fanfare_test(
    name = "workloads_test",
    tags = ["sanitize"],
    deps = [":cases"],
)

fanfare_binary(
    name = "peer",
    testonly = True,
    srcs = ["peer.cc"],
    deps = ["//tools/examples:example"],
)

EXAMPLES = [
    "examples.py",
    "//config:examples",
    "//tools/examples:market_data",
    "//tools/examples:sensor_fusion",
]

lab_test(
    name = "examples_test",
    data = EXAMPLES,
)

lab_test(
    name = "soft_roce_test",
    data = EXAMPLES,
)

lab_test(
    name = "processes_test",
    data = [":peer"],
)

lab_test(
    name = "containers_test",
    data = [":peer"],
    privileged = True,
)
