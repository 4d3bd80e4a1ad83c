# Only the labels that release 1.0's manual gave. Add no test here.

alias(
    name = "on_rail",
    testonly = True,
    actual = "//tests/integration/transport:on_rail",
)
