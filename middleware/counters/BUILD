load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = ["//middleware:layers_above"])

fanfare_library(
    name = "counters",
    hdrs = [
        "counters.h",
        "report.h",
    ],
    deps = ["//transport:contract"],
)
