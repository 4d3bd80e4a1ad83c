load("//tools/bazel:rules.bzl", "fanfare_fuzzer")

fanfare_fuzzer(
    name = "node_fuzzer",
    srcs = ["node_fuzzer.cc"],
    args = [
        "-len_control=0",
        "-max_len=600",
    ],
    runs = 1000,
    tags = ["simulator"],
    deps = ["//tests/support/sim:world"],
)
