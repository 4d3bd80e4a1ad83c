load("//tools/bazel:rules.bzl", "fanfare_test")

fanfare_test(
    name = "reliability_test",
    srcs = [
        "assembler_test.cc",
        "expiry_test.cc",
    ],
    tags = [
        "portable",
        "sanitize",
    ],
    deps = [
        "//middleware/delivery",
        "//middleware/reliability",
        "//tests/unit/ring:records",
    ],
)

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
