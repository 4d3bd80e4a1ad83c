# Only the labels that release 1.0's manual gave. Add no test here.

alias(
    name = "soak",
    actual = "//tests/system/soak",
)

alias(
    name = "failover_pause",
    actual = "//tests/performance/failover:failover_pause",
)

test_suite(
    name = "soak_test",
    tests = ["//tests/system/soak:soak_test"],
)

test_suite(
    name = "balance_test",
    tests = ["//tests/system/failover:balance_test"],
)
