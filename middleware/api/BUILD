load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = ["//middleware:layers_above"])

fanfare_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    include_prefix = "fanfare",
    strip_include_prefix = "/middleware/api",
    deps = ["//config:public_headers"],
)
