load("//tools/bazel:rules.bzl", "fanfare_test")

fanfare_test(
    name = "metrics_test",
    srcs = ["metrics_test.cc"],
    data = ["//docs:pages"],
    tags = ["sanitize"],
    deps = [
        "//middleware/metrics:families",
        "//middleware/metrics:server",
        "//transport:contract",
    ],
)
