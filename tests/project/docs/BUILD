load("//tests/support/harness:rules.bzl", "lab_test")

lab_test(
    name = "samples_test",
    timeout = "long",
    data = [
        "surroundings.h",
        "//:readme",
        "//docs:pages",
        "//tools/package:ingredients",
    ],
)

lab_test(
    name = "two_hosts_test",
    data = [
        "//docs:pages",
        "//tests/support/scenarios",
    ],
)
