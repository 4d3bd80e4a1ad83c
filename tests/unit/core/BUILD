load("//tools/bazel:rules.bzl", "fanfare_test")

fanfare_test(
    name = "roster_test",
    srcs = ["roster_test.cc"],
    tags = [
        "portable",
        "sanitize",
    ],
    deps = [
        "//middleware/delivery",
        "//middleware/rail",
    ],
)
