load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = ["//middleware:layers_above"])

fanfare_library(
    name = "idle",
    hdrs = glob(["*.h"]),
    deps = ["//transport:contract"],
)
