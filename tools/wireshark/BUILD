filegroup(
    name = "dissector",
    srcs = ["fanfare.lua"],
    visibility = ["//visibility:public"],
)
