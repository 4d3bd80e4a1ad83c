load("//tests/support/harness:rules.bzl", "lab_test")

lab_test(
    name = "tally_test",
    data = [
        "//:.ci/run",
        "//tools/development",
    ],
)

lab_test(
    name = "packages_test",
    data = ["//tools/development"],
)
