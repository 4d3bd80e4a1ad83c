load("//tools/bazel:rules.bzl", "fanfare_library")

fanfare_library(
    name = "verbs_double",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = [
        "fabric.h",
        "model.h",
    ],
    linkopts = ["-ldl"],
    one_unit = True,
    visibility = [
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = ["//transport:contract"],
    alwayslink = True,
)
