load("//tests/support/harness:rules.bzl", "lab_test")

[lab_test(
    name = name,
    data = ["//tests/support/scenarios"],
    privileged = True,
) for name in [
    "delivery_test",
    "failover_test",
]]
