load("//tools/bazel:rules.bzl", "fanfare_test")

fanfare_test(
    name = "config_test",
    size = "small",
    srcs = [
        "loader_test.cc",
        "values_test.cc",
    ],
    data = [
        "//config:examples",
        "//tests/fuzz/config:corpus/every_key.yaml",
    ],
    tags = ["sanitize"],
    deps = ["//config"],
)
