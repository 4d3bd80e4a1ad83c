load("//tools/bazel:rules.bzl", "fanfare_fuzzer", "fanfare_library", "fanfare_test")

fanfare_library(
    name = "domain",
    testonly = True,
    hdrs = ["domain.h"],
    deps = ["//middleware/directory"],
)

fanfare_test(
    name = "directory_test",
    srcs = glob(["*_test.cc"]),
    tags = ["sanitize"],
    deps = [
        ":domain",
        "//middleware/directory",
    ],
)

fanfare_fuzzer(
    name = "directory_fuzzer",
    srcs = ["directory_fuzzer.cc"],
    runs = 3000,
    deps = [
        ":domain",
        "//config:pattern",
        "//config:text",
    ],
)
