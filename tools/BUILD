load("//tools/bazel:rules.bzl", "fanfare_binary")

fanfare_binary(
    name = "fanfare",
    visibility = ["//visibility:public"],
    deps = ["//tools/cli:main"],
)
