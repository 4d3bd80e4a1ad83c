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
        "//transport:contract",
    ],
)
