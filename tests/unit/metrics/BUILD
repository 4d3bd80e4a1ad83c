load("//tools/bazel:rules.bzl", "fanfare_test")

fanfare_test(
    name = "metrics_test",
    srcs = glob(["*_test.cc"]),
    data = ["//docs:pages"],
    tags = ["sanitize"],
    deps = [
        "//middleware/metrics:families",
        "//middleware/metrics:prometheus",
        "//middleware/metrics:server",
        "//transport:contract",
    ],
)
