#!/bin/sh
# Installs the Python package against the staged Tenon, and runs pytest on it. TENON_TEST_PYTHON names a Python that has
# PyTorch, NumPy, pytest, pip, nanobind and scikit-build-core. The arguments are passed on to pytest.
set -u
# shellcheck source=test/api/job.sh
. "$TENON_SOURCE_DIR/test/api/job.sh"
if [ -z "${TENON_TEST_PYTHON:-}" ]; then
    skip 'TENON_TEST_PYTHON is not set'
    exit 77
fi
PATH=$(dirname "$TENON_TEST_COMMAND"):$PATH:/usr/sbin:/sbin
export PYTHONPATH="$TENON_TEST_DIR/python/site"

rm -rf "$PYTHONPATH"
"$TENON_TEST_PYTHON" -m pip install --quiet --no-index --no-build-isolation --no-deps --no-cache-dir --target "$PYTHONPATH" \
    --root-user-action ignore --config-settings "build-dir=$TENON_TEST_DIR/python/build" \
    --config-settings "cmake.define.TENON_WARNINGS=$TENON_TEST_WARNINGS" "$TENON_SOURCE_DIR/bindings/python" || exit 1
cd "$TENON_SOURCE_DIR/test/python" && exec "$TENON_TEST_PYTHON" -B -m pytest "$@"
