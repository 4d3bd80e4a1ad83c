load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = [
    "//middleware:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
    "//transport:__subpackages__",
])

# A test replaces rdma-core by linking //tests/support/verbs_double, whose definitions come before these libraries'.
fanfare_library(
    name = "verbs",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-libverbs",
        "-lrdmacm",
        "-libumad",
        "-pthread",
    ],
    one_unit = True,
    deps = [
        "//config:settings",
        "//transport:close_on_fork",
        "//transport:contract",
        "//transport/net",
    ],
)
