load("//tests/harness:rules.bzl", "lab_test")

[lab_test(
    name = name,
    data = ["//tests/system/scenarios"],
) for name in [
    "delivery_test",
    "failover_test",
    "process_faults_test",
]]
