load(":rules.bzl", "lab_binary", "lab_test")

package(default_visibility = ["//visibility:public"])

exports_files(["python.sh"])

filegroup(
    name = "harness",
    srcs = glob(
        ["*.py"],
        exclude = [
            "*_test.py",
            "verbs_demo.py",
        ],
    ) + ["guest_init.sh"],
)

lab_test(name = "harness_test")

lab_binary(
    name = "verbs_demo",
    data = ["//tests/support/scenarios"],
)
