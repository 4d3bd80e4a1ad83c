load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = [
    "//middleware:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
    "//transport:__subpackages__",
])

fanfare_library(
    name = "public_headers",
    hdrs = [
        "config.h",
        "error.h",
        "export.h",
    ],
    include_prefix = "fanfare",
    strip_include_prefix = "/config",
)

fanfare_library(
    name = "settings",
    hdrs = [
        "effective.h",
        "limits.h",
    ],
    deps = [":public_headers"],
)
