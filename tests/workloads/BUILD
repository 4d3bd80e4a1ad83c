# Only the labels that release 1.0's manual gave. Add no test here.

test_suite(
    name = "processes_test",
    tests = ["//tests/system/shared_memory:processes_test"],
)
