load("//tests/support/harness:rules.bzl", "lab_binary")

lab_binary(
    name = "detection",
    data = [
        "//tests/support/scenarios",
        "//tests/support/ticker",
    ],
)
