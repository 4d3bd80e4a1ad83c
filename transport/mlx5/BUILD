load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = [
    "//tests:__subpackages__",
    "//transport:__subpackages__",
])

# Apart, because it needs no header of rdma-core, and so builds for every processor that is tested.
fanfare_library(
    name = "mmio",
    hdrs = ["mmio.h"],
)

# It does not link libmlx5: libibverbs loads that where there is such an adapter.
fanfare_library(
    name = "mlx5",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["mmio.h"],
    ),
    linkopts = ["-ldl"],
    one_unit = True,
    deps = [
        ":mmio",
        "//transport:contract",
        "//transport/verbs:queues",
    ],
)
