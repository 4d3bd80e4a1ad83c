# Describes an installed Aeron.
cc_library(
    name = "aeron",
    srcs = ["lib/libaeron_driver_static.a"],
    hdrs = glob(["include/**/*.h"]),
    includes = [
        "include/aeron",
        "include/aeronmd",
    ],
    linkopts = [
        "-ldl",
        "-luuid",
    ],
    visibility = ["//visibility:public"],
)
