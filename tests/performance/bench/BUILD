load("//tests/support/harness:rules.bzl", "lab_test")

lab_test(
    name = "bench_test",
    data = ["//tools:fanfare"],
)
