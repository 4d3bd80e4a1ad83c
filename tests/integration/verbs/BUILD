load("//tests/harness:rules.bzl", "lab_test")
load("//tools/bazel:rules.bzl", "fanfare_binary", "fanfare_library", "fanfare_test")

package(default_testonly = True)

UNOPTIMISED = [
    "-O0",
    "-U_FORTIFY_SOURCE",
]

fanfare_library(
    name = "double_cases",
    srcs = [
        "contract_test.cc",
        "data_path_test.cc",
        "doctor_test.cc",
        "events_test.cc",
        "setup_test.cc",
    ],
    hdrs = [
        "double_fabric.h",
        "double_testbed.h",
    ],
    copts = UNOPTIMISED,
    one_unit = True,
    deps = [
        "//middleware/devices",
        "//tests/transport:contract",
        "//tests/verbs/double",
        "//tools/doctor",
        "//transport/verbs",
    ],
    alwayslink = True,
)

fanfare_test(
    name = "double_test",
    tags = ["sanitize"],
    deps = [":double_cases"],
)

fanfare_binary(
    name = "beacon",
    srcs = ["beacon.cc"],
    copts = UNOPTIMISED,
    deps = [
        "//config",
        "//transport/verbs",
    ],
)

lab_test(
    name = "soft_roce_test",
    size = "large",
    data = [
        ":beacon",
        "//tests/transport:on_rail",
        "//tools:fanfare",
    ],
)

fanfare_binary(
    name = "sa_member",
    srcs = ["sa_member.cc"],
    copts = UNOPTIMISED,
    deps = ["//transport/verbs"],
)

lab_test(
    name = "opensm_test",
    data = [":sa_member"],
)

fanfare_test(
    name = "node_test",
    srcs = ["node_test.cc"],
    tags = ["sanitize"],
    deps = [
        "//middleware:fanfare",
        "//middleware/topic",
        "//tests/verbs/double",
    ],
)
