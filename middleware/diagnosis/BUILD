load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = ["//middleware:layers_above"])

fanfare_library(
    name = "problems",
    srcs = ["problems.cc"],
    hdrs = ["problems.h"],
    deps = [
        "//config:text",
        "//middleware/api:headers",
        "//middleware/counters",
    ],
)
