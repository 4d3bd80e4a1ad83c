filegroup(
    name = "monitoring",
    srcs = [
        "alerts.yml",
        "dashboard.json",
    ],
    visibility = ["//visibility:public"],
)
