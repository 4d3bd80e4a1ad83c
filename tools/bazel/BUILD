package(default_visibility = ["//visibility:public"])

config_setting(
    name = "gtest_from_source",
    define_values = {"gtest": "source"},
)
