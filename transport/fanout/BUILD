load("//tools/bazel:rules.bzl", "fanfare_library")

fanfare_library(
    name = "fanout",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    one_unit = True,
    visibility = [
        "//tests:__subpackages__",
        "//transport:__subpackages__",
    ],
    deps = [
        "//config:settings",
        "//transport:contract",
    ],
)
