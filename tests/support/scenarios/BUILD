# Scenarios that run the real command, written once for every transport and for both kinds of host.
filegroup(
    name = "scenarios",
    srcs = glob(["*.py"]) + ["//tools:fanfare"],
    visibility = [
        "//tests:__subpackages__",
        "//tools/bench:__pkg__",
    ],
)
