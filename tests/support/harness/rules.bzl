"""Python tests and programs that use the harness. Bazel 4 and 7 find an interpreter differently, so a shell does."""

def _module(src):
    return (native.package_name() + "/" + src[:-len(".py")]).replace("/", ".")

def lab_test(name, src = None, data = [], privileged = False, env = {}, tags = [], **kwargs):
    """Runs the unittest cases of `src`, by default NAME.py, in private namespaces.

    The test finds a program listed in `data` at its path in the workspace, such as tools/fanfare. `privileged` keeps
    the real root's powers, which loading a BPF program needs. `--test_filter` takes parts of names, between commas.
    The test is tagged `namespaces`, unless `tags` says that it boots `guests`.
    """
    src = src or name + ".py"
    native.sh_test(
        name = name,
        srcs = ["//tests/support/harness:python.sh"],
        args = ["tests.support.harness.runner", _module(src)],
        data = data + [src, "//tests/support/harness"],
        env = dict(env, FANFARE_LAB_PRIVILEGED = "1") if privileged else env,
        tags = tags + ([] if "guests" in tags else ["namespaces"]) + (["no-sandbox"] if privileged else []),
        **kwargs
    )

def lab_binary(name, src = None, data = [], **kwargs):
    """A program for `bazel run`. Its `main` starts by calling `isolate`."""
    src = src or name + ".py"
    native.sh_binary(
        name = name,
        srcs = ["//tests/support/harness:python.sh"],
        args = [_module(src)],
        data = data + [src, "//tests/support/harness"],
        **kwargs
    )
