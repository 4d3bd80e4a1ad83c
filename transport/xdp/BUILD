load("//tools/bazel:rules.bzl", "fanfare_library")

fanfare_library(
    name = "xdp",
    srcs = [
        "attachment.cc",
        "bytecode.cc",
        "local_members.cc",
        "neighbours.cc",
        "preflight.cc",
        "program.cc",
        "queue.cc",
        "xdp_transport.cc",
    ],
    hdrs = [
        "attachment.h",
        "bytecode.h",
        "echo.h",
        "frame.h",
        "local_members.h",
        "neighbours.h",
        "open.h",
        "preflight.h",
        "program.h",
        "queue.h",
        "xdp_transport.h",
    ],
    linkopts = [
        "-lxdp",
        "-lbpf",
    ],
    one_unit = True,
    visibility = [
        "//tests:__subpackages__",
        "//tools:__subpackages__",
        "//transport:__subpackages__",
    ],
    deps = [
        "//config:settings",
        "//transport:close_on_fork",
        "//transport:contract",
        "//transport/net",
        "//transport/udp",
    ],
)
