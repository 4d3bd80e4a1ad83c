# Only the labels that release 1.0's manual gave. Add no test here.

alias(
    name = "measure",
    actual = "//tests/performance/workloads:measure",
)
