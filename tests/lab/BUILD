# Only the labels that release 1.0's manual gave. Add no test here.

test_suite(
    name = "soft_roce_test",
    tests = ["//tests/system/rdma:soft_roce_test"],
)
