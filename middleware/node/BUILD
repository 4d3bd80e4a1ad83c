load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = ["//middleware:layers_above"])

# The whole API on any transport and clock. The simulator links no more than this.
fanfare_library(
    name = "runtime",
    srcs = glob(
        ["*.cc"],
        exclude = ["open_node.cc"],
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-pthread"],
    one_unit = True,
    deps = [
        "//middleware/control",
        "//middleware/host",
    ],
)

fanfare_library(
    name = "node",
    srcs = ["open_node.cc"],
    deps = [
        ":runtime",
        "//config",
        "//middleware/metrics:server",
        "//transport:open",
    ],
)
