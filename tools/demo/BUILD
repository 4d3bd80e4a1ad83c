load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

fanfare_library(
    name = "lossy_transport",
    srcs = ["lossy_transport.cc"],
    hdrs = ["lossy_transport.h"],
    deps = ["//transport:contract"],
)
