load("//tools/bazel:rules.bzl", "fanfare_test")

fanfare_test(
    name = "promise_test",
    srcs = ["promise_test.cc"],
    deps = ["//tests/support/witness:promise"],
)
