load("//tests/harness:rules.bzl", "lab_test")

[lab_test(
    name = name,
    data = ["//tests/system/scenarios"],
    privileged = True,
) for name in [
    "delivery_test",
    "failover_test",
]]
