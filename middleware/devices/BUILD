load("//tools/bazel:rules.bzl", "fanfare_library")

fanfare_library(
    name = "devices",
    srcs = select({
        "//transport:without_verbs": ["no_devices.cc"],
        "//conditions:default": ["devices.cc"],
    }),
    visibility = ["//middleware:layers_above"],
    deps = ["//middleware/api:headers"] + select({
        "//transport:without_verbs": [],
        "//conditions:default": [
            "//transport/net",
            "//transport/verbs",
        ],
    }),
    alwayslink = True,
)
