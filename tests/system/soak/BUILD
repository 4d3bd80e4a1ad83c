load("//tests/harness:rules.bzl", "lab_binary", "lab_test")
load("//tools/bazel:rules.bzl", "fanfare_binary", "fanfare_library", "fanfare_test")

fanfare_library(
    name = "promise",
    hdrs = [
        "payload.h",
        "promise.h",
    ],
    deps = ["//middleware/api:headers"],
)

fanfare_test(
    name = "promise_test",
    srcs = ["promise_test.cc"],
    deps = [":promise"],
)

fanfare_binary(
    name = "witness",
    srcs = ["witness.cc"],
    deps = [
        ":promise",
        "//middleware:fanfare",
    ],
)

WITNESS = [
    "witnesses.py",
    ":witness",
    "//tests/system/scenarios",
]

lab_binary(
    name = "soak",
    data = WITNESS,
)

lab_test(
    name = "soak_test",
    data = WITNESS + ["soak.py"],
)

lab_test(
    name = "balance_test",
    data = WITNESS,
)

lab_binary(
    name = "failover_pause",
    data = WITNESS,
)
