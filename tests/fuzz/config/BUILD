load("//tools/bazel:rules.bzl", "fanfare_fuzzer")

fanfare_fuzzer(
    name = "loader_fuzzer",
    srcs = ["loader_fuzzer.cc"],
    corpus = glob(["corpus/*"]),
    dictionary = "loader.dict",
    runs = 5000,
    deps = [
        "//config",
        "//middleware/topic",
    ],
)

exports_files(["corpus/every_key.yaml"])
