load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

fanfare_library(
    name = "trial",
    srcs = [
        "contract_check.cc",
        "session.cc",
        "traffic.cc",
        "trial_config.cc",
    ],
    hdrs = [
        "contract_check.h",
        "session.h",
        "traffic.h",
        "trial_config.h",
    ],
    one_unit = True,
    deps = [
        "//config:settings",
        "//config:units",
        "//middleware:fanfare",
        "//middleware/topic",
        "//tools/bench",
        "//tools/bench:measure",
        "//tools/cli:command",
        "//tools/demo:lossy_transport",
        "//transport:contract",
        "//transport:open",
    ],
)

fanfare_library(
    name = "qualify",
    srcs = [
        "hardware.cc",
        "meeting.cc",
        "qualify.cc",
        "report.cc",
    ],
    hdrs = [
        "hardware.h",
        "meeting.h",
        "qualify.h",
        "report.h",
    ],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],  # Nothing here is timed, and optimising nlohmann/json is slow.
    one_unit = True,
    deps = [
        ":trial",
        "//config:settings",
        "//config:text",
        "//config:units",
        "//middleware/devices",
        "//middleware/topic",
        "//tools/bench:measure",
        "//tools/cli:command",
        "//tools/doctor",
        "//transport:open",
        "//transport/net",
    ],
)
