cc_library(
    name = "gtest_main",
    testonly = True,
    srcs = [
        "googlemock/src/gmock-all.cc",
        "googletest/src/gtest-all.cc",
        "googletest/src/gtest_main.cc",
    ],
    copts = ["-std=c++20", "-O0", "-w"],
    includes = ["googlemock", "googletest"],
    textual_hdrs = glob(["*/src/*"]),
    visibility = ["//visibility:public"],
)
