load("//tools/bazel:rules.bzl", "fanfare_binary")

fanfare_binary(
    name = "marked_calls",
    testonly = True,
    srcs = ["marked_calls.cc"],
    deps = [
        "//middleware:fanfare",
        "//tests/support/mlx5_stand_in",
    ],
)

sh_test(
    name = "instructions",
    srcs = ["instructions.py"],
    data = [":marked_calls"],
    tags = ["mlx5_stand_in"],
)
