load("//tools/bazel:rules.bzl", "fanfare_test")

fanfare_test(
    name = "results_test",
    size = "small",
    srcs = ["results_test.cc"],
    deps = ["//tools/bench:measure"],
)

fanfare_test(
    name = "measure_test",
    size = "small",
    srcs = ["measure_test.cc"],
    deps = ["//tools/bench:measure"],
)
