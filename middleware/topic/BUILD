load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = ["//middleware:layers_above"])

fanfare_library(
    name = "topic",
    srcs = ["topic_map.cc"],
    hdrs = ["topic_map.h"],
    deps = [
        "//config:pattern",
        "//config:settings",
        "//config:text",
        "//config:units",
        "//transport:contract",
    ],
)
