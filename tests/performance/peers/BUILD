load("//tests/support/harness:rules.bzl", "lab_binary")

lab_binary(
    name = "publisher_cost",
    data = ["//tests/support/scenarios"],
)
