load("//tools/bazel:rules.bzl", "fanfare_test")

fanfare_test(
    name = "core_test",
    srcs = [
        "core_test.cc",
        "roster_test.cc",
    ],
    tags = [
        "portable",
        "sanitize",
    ],
    deps = [
        "//middleware/delivery",
        "//middleware/rail",
    ],
)
