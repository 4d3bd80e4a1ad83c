load("//tools/bazel:rules.bzl", "fanfare_test")

# It reads its own machine code, to which a sanitizer would add.
fanfare_test(
    name = "mmio_test",
    size = "small",
    srcs = ["mmio_test.cc"],
    tags = ["portable"],
    deps = ["//transport/mlx5:mmio"],
)
