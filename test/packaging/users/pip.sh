#!/bin/sh
# pip.sh PREFIX SOURCE: installs the Python package from a folder or a URL into ./venv, which sees TENON_TEST_PYTHON's packages.
set -eu
"$TENON_TEST_PYTHON" -m venv --system-site-packages --without-pip venv
PATH=$1/bin:$PATH venv/bin/python -m pip install --no-index --no-build-isolation --no-cache-dir "$2"
