load("//tools/bazel:rules.bzl", "fanfare_fuzzer")

fanfare_fuzzer(
    name = "directory_fuzzer",
    srcs = ["directory_fuzzer.cc"],
    runs = 3000,
    visibility = ["//tests/unit/directory:__pkg__"],
    deps = [
        "//config:pattern",
        "//config:text",
        "//tests/unit/directory:domain",
    ],
)
