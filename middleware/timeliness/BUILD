load("//tools/bazel:rules.bzl", "fanfare_library")

package(default_visibility = ["//middleware:layers_above"])

# What rails and record sources use.
fanfare_library(
    name = "timeliness",
    hdrs = [
        "alarm.h",
        "arrival_log.h",
        "birth_estimate.h",
        "confirmation.h",
        "expiry.h",
        "promise.h",
        "pulse_watch.h",
        "rail_watch.h",
        "repair_log.h",
        "suspicion.h",
    ],
    deps = [
        "//config:settings",
        "//middleware/api:headers",
        "//middleware/sync",
        "//middleware/wire",
    ],
)

# What a subscriber's own thread uses.
fanfare_library(
    name = "subscriber",
    srcs = [
        "deadlines.cc",
        "timed_descriptor.cc",
    ],
    hdrs = [
        "deadlines.h",
        "shared_name.h",
        "timed_descriptor.h",
    ],
    one_unit = True,
    deps = [
        ":timeliness",
        "//config:pattern",
        "//middleware/counters",
    ],
)
