# Only the labels that release 1.0's manual gave. Add no test here.

test_suite(
    name = "opensm_test",
    tests = ["//tests/system/rdma:opensm_test"],
)
