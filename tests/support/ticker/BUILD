load("//tools/bazel:rules.bzl", "fanfare_binary")

fanfare_binary(
    name = "ticker",
    srcs = ["ticker.cc"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//middleware:fanfare"],
)
