load(":rules.bzl", "lab_test")

package(default_visibility = ["//visibility:public"])

exports_files(["python.sh"])

filegroup(
    name = "harness",
    srcs = glob(
        ["*.py"],
        exclude = ["*_test.py"],
    ) + ["guest_init.sh"],
)

lab_test(name = "harness_test")
