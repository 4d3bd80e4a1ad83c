load("//tests/support/harness:rules.bzl", "lab_test")

[lab_test(
    name = name,
    data = ["//tests/support/scenarios"],
) for name in [
    "delivery_test",
    "process_faults_test",
]]

# The label that release 1.0's manual gave.
test_suite(
    name = "failover_test",
    tests = ["//tests/system/failover:failover_test"],
)
