load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = ["//middleware:layers_above"])

fanfare_library(
    name = "sync",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    textual_hdrs = ["sleep.cc"],  # The memory-model tests compile it under their checker.
    deps = [
        "//transport:contract",
    ],
)
