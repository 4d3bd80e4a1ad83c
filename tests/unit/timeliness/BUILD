load("//tools/bazel:rules.bzl", "fanfare_test")

fanfare_test(
    name = "timeliness_test",
    srcs = ["timeliness_test.cc"],
    tags = [
        "portable",
        "sanitize",
    ],
    deps = ["//middleware/timeliness:subscriber"],
)
