workspace(name = "fanfare")

# Bazel would download these for its built-in rules. Fanfare needs none of their content, so an empty stand-in
# keeps the build offline. A project that depends on Fanfare never reads this file.
[local_repository(
    name = name,
    path = "tools/bazel/offline",
) for name in [
    "remote_coverage_tools",
    "rules_cc",
    "rules_java",
    "rules_python",
]]

# Debian's GoogleTest archives are for the host, so a cross build compiles the sources that come with them.
new_local_repository(
    name = "googletest_source",
    build_file = "//tools/bazel:googletest.BUILD",
    path = "/usr/src/googletest",
)
