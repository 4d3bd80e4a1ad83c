load("//tools/bazel:rules.bzl", "fanfare_library", "fanfare_test")

fanfare_library(
    name = "records",
    testonly = True,
    hdrs = ["records.h"],
    visibility = ["//tests/unit:__subpackages__"],
    deps = ["//middleware/ring"],
)

fanfare_test(
    name = "ring_test",
    srcs = ["log_test.cc"],
    tags = [
        "portable",
        "sanitize",
    ],
    deps = [
        ":records",
        "//middleware/ring",
    ],
)

# It counts page faults and filters system calls, which neither a sanitizer nor an emulator leaves alone.
fanfare_test(
    name = "memory_test",
    srcs = ["memory_test.cc"],
    deps = ["//middleware/ring"],
)
