load("//tests/support/harness:rules.bzl", "lab_binary", "lab_test")

lab_binary(
    name = "soak",
    data = [
        "//tests/support/scenarios",
        "//tests/support/witness:witnesses",
    ],
    visibility = ["//tests/soak:__pkg__"],
)

lab_test(
    name = "soak_test",
    data = [
        "soak.py",
        "//tests/support/scenarios",
        "//tests/support/witness:witnesses",
    ],
    visibility = ["//tests/soak:__pkg__"],
)
