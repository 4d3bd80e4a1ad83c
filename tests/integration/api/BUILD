load("//tools/bazel:rules.bzl", "fanfare_library", "fanfare_test")

fanfare_library(
    name = "listener",
    testonly = True,
    hdrs = [
        "eventually.h",
        "listener.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = ["//middleware:fanfare"],
)

fanfare_library(
    name = "support",
    testonly = True,
    hdrs = ["support.h"],
    deps = [
        ":listener",
        "//middleware:fanfare",
        "//tools/demo:lossy_transport",
    ],
)

fanfare_test(
    name = "api_test",
    srcs = ["api_test.cc"],
    tags = ["sanitize"],
    visibility = ["//tests/api:__pkg__"],
    deps = [":support"],
)

fanfare_test(
    name = "allocation_test",
    srcs = ["allocation_test.cc"],
    deps = [":support"],
)

fanfare_test(
    name = "stuck_queue_test",
    srcs = ["stuck_queue_test.cc"],
    tags = [
        "sanitize",
        "verbs_double",
    ],
    deps = [
        ":support",
        "//tests/support/verbs_double",
    ],
)
