load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = ["//middleware:layers_above"])

fanfare_library(
    name = "families",
    srcs = ["families.cc"],
    hdrs = ["families.h"],
    linkopts = ["-lprometheus-cpp-core"],
    deps = [
        "//config:text",
        "//middleware/api:headers",
        "//middleware/counters",
    ],
)

fanfare_library(
    name = "server",
    srcs = [
        "listener.cc",
        "listener.h",
        "server.cc",
    ],
    hdrs = ["server.h"],
    linkopts = ["-pthread"],
    deps = [
        ":families",
        "//config:units",
        "//middleware/counters",
        "//transport:close_on_fork",
        "//transport:contract",
    ],
)

# <fanfare/prometheus.h>, for an application with a Prometheus endpoint of its own.
fanfare_library(
    name = "prometheus",
    srcs = ["prometheus.cc"],
    hdrs = ["prometheus.h"],
    include_prefix = "fanfare",
    strip_include_prefix = "/middleware/metrics",
    visibility = ["//visibility:public"],
    deps = [
        ":families",
        "//middleware/api:headers",
        "//middleware/node",
    ],
)
