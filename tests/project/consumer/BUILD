load("//tests/support/harness:rules.bzl", "lab_test")
load("//tools/bazel:rules.bzl", "COPTS", "C_COPTS")

# bazel_consumers.py runs Bazel, so it cannot run under it. `tools/dev test consumers` does.

lab_test(
    name = "package_test",
    timeout = "long",
    data = glob(["project/*"]) + [
        "//:MODULE.bazel",
        "//tools/package:ingredients",
    ],
)

lab_test(
    name = "help_test",
    data = ["//tools/package:ingredients"],
)

# These hold the samples to the project's warnings and lint.
cc_library(
    name = "hello_cc",
    srcs = ["project/hello.cc"],
    copts = COPTS,
    linkstatic = True,
    deps = ["//middleware/c_api:header"],
)

cc_library(
    name = "hello_c",
    srcs = ["project/hello.c"],
    copts = C_COPTS,
    linkstatic = True,
    deps = ["//middleware/c_api:header"],
)
