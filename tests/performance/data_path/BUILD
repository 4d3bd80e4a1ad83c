load("//tools/bazel:rules.bzl", "fanfare_binary", "fanfare_library", "fanfare_test")

fanfare_library(
    name = "pair",
    testonly = True,
    hdrs = ["pair.h"],
    deps = [
        "//middleware:fanfare",
        "//tests/support/verbs_double",
    ],
)

fanfare_test(
    name = "spinning_test",
    srcs = ["spinning_test.cc"],
    tags = ["verbs_double"],
    visibility = ["//tests/speed:__pkg__"],
    deps = [":pair"],
)

fanfare_binary(
    name = "marked_path",
    testonly = True,
    srcs = ["marked_path.cc"],
    deps = [":pair"],
)

sh_test(
    name = "instructions",
    srcs = ["instructions.py"],
    data = [":marked_path"],
    tags = ["verbs_double"],
    visibility = ["//tests/speed:__pkg__"],
)
