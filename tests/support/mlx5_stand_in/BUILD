load("//tools/bazel:rules.bzl", "fanfare_library")

fanfare_library(
    name = "mlx5_stand_in",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    one_unit = True,
    visibility = ["//tests:__subpackages__"],
    deps = ["//transport:contract"],
    alwayslink = True,
)
