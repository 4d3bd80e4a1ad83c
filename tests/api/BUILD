# Only the labels that release 1.0's manual gave. Add no test here.

test_suite(
    name = "api_test",
    tests = ["//tests/integration/api:api_test"],
)
