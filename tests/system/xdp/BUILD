load("//tests/support/harness:rules.bzl", "lab_test")
load("//tools/bazel:rules.bzl", "fanfare_binary")

[lab_test(
    name = name,
    data = ["//tests/support/scenarios"],
    privileged = True,
) for name in [
    "bench_test",
    "delivery_test",
    "failover_test",
    "qualify_test",
]]

fanfare_binary(
    name = "card_contract",
    testonly = True,
    srcs = ["card_contract.cc"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    linkopts = [
        "-lgtest_main",
        "-lgtest",
        "-pthread",
    ],
    deps = [
        "//config",
        "//tests/integration/transport:contract",
        "//tests/integration/transport:network",
        "//transport:open",
        "//transport/xdp",
    ],
)

lab_test(
    name = "card_test",
    size = "large",
    timeout = "eternal",
    data = [
        ":card_contract",
        "//tests/support/scenarios",
    ],
    tags = ["guests"],
)
