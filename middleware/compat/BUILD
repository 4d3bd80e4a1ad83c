load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = ["//middleware:layers_above"])

fanfare_library(
    name = "settings_1_0",
    srcs = ["settings_1_0.cc"],
    hdrs = ["settings_1_0.h"],
    deps = [
        "//config",
        "//middleware/api:headers",
    ],
)

# Only the installed libraries need these: a program that Bazel builds always has today's headers.
fanfare_library(
    name = "compat",
    srcs = ["entry_points_1_0.cc"],
    deps = [
        ":settings_1_0",
        "//middleware:fanfare",
    ],
)
