load("//tools/bazel:rules.bzl", "fanfare_test")

fanfare_test(
    name = "slab_test",
    size = "small",
    srcs = ["slab_test.cc"],
    linkopts = ["-Wl,--wrap=mmap"],
    deps = ["//transport/verbs"],
)
