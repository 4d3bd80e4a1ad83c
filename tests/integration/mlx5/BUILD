load("//tools/bazel:rules.bzl", "fanfare_library", "fanfare_test")

package(default_testonly = True)

UNOPTIMISED = [
    "-O0",
    "-U_FORTIFY_SOURCE",
]

# ThreadSanitizer cannot see the provider's stores, by which a queue passes between it and the card.
TAGS = [
    "asan",
    "mlx5_stand_in",
]

fanfare_library(
    name = "stand_in_fabric",
    hdrs = ["stand_in_fabric.h"],
    deps = [
        "//tests/integration/transport:testbed",
        "//tests/support/mlx5_stand_in",
        "//transport/verbs",
    ],
)

fanfare_library(
    name = "transport_cases",
    srcs = [
        "card_test.cc",
        "contract_test.cc",
        "locked_memory_test.cc",
        "queue_test.cc",
        "rings_test.cc",
        "self_test_test.cc",
    ],
    hdrs = ["bare_pair.h"],
    copts = UNOPTIMISED,
    one_unit = True,
    deps = [
        ":stand_in_fabric",
        "//tests/integration/transport:contract",
    ],
    alwayslink = True,
)

fanfare_test(
    name = "transport_test",
    tags = TAGS,
    deps = [":transport_cases"],
)

fanfare_library(
    name = "node_cases",
    srcs = [
        "commands_test.cc",
        "node_test.cc",
    ],
    copts = UNOPTIMISED,
    one_unit = True,
    deps = [
        ":stand_in_fabric",
        "//middleware:fanfare",
        "//tools/bench",
        "//tools/doctor",
    ],
    alwayslink = True,
)

fanfare_test(
    name = "node_test",
    tags = TAGS,
    deps = [":node_cases"],
)
