load("//tests/support/harness:rules.bzl", "lab_test")

lab_test(
    name = "failover_test",
    data = ["//tests/support/scenarios"],
    visibility = ["//tests/system/pubsub:__pkg__"],
)

lab_test(
    name = "balance_test",
    data = [
        "//tests/support/scenarios",
        "//tests/support/witness:witnesses",
    ],
    visibility = ["//tests/soak:__pkg__"],
)
