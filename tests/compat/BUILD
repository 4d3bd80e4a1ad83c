load("//tests/harness:rules.bzl", "lab_test")
load("//tools/bazel:rules.bzl", "COPTS", "C_COPTS")

# What users wrote against version 1 must keep working. Add to these files; never change what they expect.

cc_binary(
    name = "cpp_api_v1",
    testonly = True,
    srcs = ["cpp_api_v1.cc"],
    copts = COPTS + ["-O0"],
    deps = ["//tools/package:shared"],
)

cc_binary(
    name = "c_api_v1",
    testonly = True,
    srcs = ["c_api_v1.c"],
    copts = C_COPTS,
    deps = ["//tools/package:shared"],
)

lab_test(
    name = "v1_test",
    data = [
        "every_key_v1.yaml",
        "symbols_v1.txt",
        ":c_api_v1",
        ":cpp_api_v1",
        "//tools:fanfare",
        "//tools/package:libfanfare.so.1",
    ],
)
