exports_files([
    ".ci/run",
    "MODULE.bazel",
    "README.md",
])
