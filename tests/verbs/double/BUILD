load("//tools/bazel:rules.bzl", "fanfare_library")

fanfare_library(
    name = "double",
    testonly = True,
    srcs = glob(["*.cc"]) + ["model.h"],
    hdrs = ["fabric.h"],
    linkopts = ["-ldl"],
    visibility = [
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = ["//transport:contract"],
    alwayslink = True,
)
