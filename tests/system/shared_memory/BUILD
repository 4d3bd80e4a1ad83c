load("//tests/support/harness:rules.bzl", "lab_test")
load("//tools/bazel:rules.bzl", "fanfare_binary")

fanfare_binary(
    name = "peer",
    testonly = True,
    srcs = ["peer.cc"],
    deps = ["//tools/examples:example"],
)

lab_test(
    name = "processes_test",
    data = [":peer"],
    visibility = ["//tests/workloads:__pkg__"],
)

lab_test(
    name = "containers_test",
    data = [":peer"],
    privileged = True,
)

lab_test(
    name = "no_rail_test",
    data = ["//tests/support/scenarios"],
)

lab_test(
    name = "refusal_test",
    privileged = True,
    data = ["//tests/support/scenarios"],
)
