package_group(
    name = "layers_above",
    packages = [
        "//",
        "//middleware/...",
        "//tests/...",
        "//tools/...",
    ],
)
