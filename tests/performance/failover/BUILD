load("//tests/support/harness:rules.bzl", "lab_binary")

lab_binary(
    name = "failover_pause",
    data = [
        "//tests/support/scenarios",
        "//tests/support/witness:witnesses",
    ],
    visibility = ["//tests/soak:__pkg__"],
)
