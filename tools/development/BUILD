filegroup(
    name = "development",
    srcs = glob(["*"]),
    visibility = ["//tests:__subpackages__"],
)
