load("//tests/harness:rules.bzl", "lab_test")
load("//tools/bazel:rules.bzl", "fanfare_binary", "fanfare_library", "fanfare_test")

package(default_testonly = True)

fanfare_binary(
    name = "beacon",
    srcs = ["beacon.cc"],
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
    ],
)

fanfare_test(
    name = "double_test",
    srcs = [
        "contract_test.cc",
        "data_path_test.cc",
        "doctor_test.cc",
        "double_fabric.h",
        "double_testbed.h",
        "events_test.cc",
        "setup_test.cc",
    ],
    tags = ["sanitize"],
    deps = [
        "//middleware/devices",
        "//tests/transport:contract",
        "//tests/verbs/double",
        "//tools/doctor",
        "//transport/verbs",
    ],
)
