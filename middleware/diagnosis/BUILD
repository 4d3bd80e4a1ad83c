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

fanfare_library(
    name = "kernel_counters",
    srcs = ["kernel_counters.cc"],
    hdrs = ["kernel_counters.h"],
    deps = ["//transport:contract"],
)

fanfare_library(
    name = "diagnosis",
    srcs = [
        "clock_monitor.cc",
        "kernel_monitor.cc",
        "lag_history.cc",
        "path.cc",
        "path_monitor.cc",
        "probe.cc",
    ],
    hdrs = [
        "clock_monitor.h",
        "kernel_monitor.h",
        "lag_history.h",
        "path.h",
        "path_monitor.h",
        "probe.h",
    ],
    one_unit = True,
    deps = [
        ":kernel_counters",
        ":problems",
        "//middleware/directory",
        "//middleware/wire",
        "//transport:contract",
    ],
)
