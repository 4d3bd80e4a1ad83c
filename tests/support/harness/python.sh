#!/bin/sh
# Runs a Python module from the root of the runfiles, where Bazel starts tests and `bazel run` programs.
exec python3 -B -u -m "$@"
