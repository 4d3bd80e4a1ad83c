load("//tests/harness:rules.bzl", "lab_test")

lab_test(
    name = "soft_roce_test",
    size = "large",
    data = ["//tests/system/scenarios"],
    tags = ["cpu:2"],  # A guest each.
)
