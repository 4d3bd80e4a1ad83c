# Only the labels that release 1.0's manual gave. Add no test here.

test_suite(
    name = "instructions",
    tests = ["//tests/performance/data_path:instructions"],
)

test_suite(
    name = "spinning_test",
    tests = ["//tests/performance/data_path:spinning_test"],
)
