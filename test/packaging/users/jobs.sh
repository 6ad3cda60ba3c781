#!/bin/sh
# jobs.sh PREFIX: what a user does with an installation, in the current folder, after pip.sh. Each job checks its results.
set -eu
here=$(dirname "$0")
# shellcheck source=test/packaging/users/expect.sh
. "$here/expect.sh"
PKG_CONFIG_PATH=$(dirname "$(find "$1"/lib* -maxdepth 3 -name tenon.pc)")
export PATH="$1/bin:$PATH" PKG_CONFIG_PATH
[ "$(id -u)" != 0 ] || { echo 'jobs.sh must not run as root' >&2 && exit 2; }

echo '-- C++ and OpenSHMEM'
sh "$here/use.sh" "$1"
# shellcheck disable=SC2046  # flags are lists of words
${CXX:-c++} -std=c++20 "$here/relay.cpp" $(pkg-config --cflags --libs tenon) -o relay
tenon-oshcc "$here/ring.c" -o ring
echo 'localhost slots=3' >hostfile
for transport in shm tcp; do
    expect '^3 ranks have the right values$' tenon run --hostfile hostfile --mca transport $transport ./relay
    expect '^3$' tenon-oshrun -np 3 --mca transport $transport ./ring
done

echo '-- MPI'
sh "$here/mpi.sh" "$1"

echo '-- Python and PyTorch'
version=$(venv/bin/python -c 'from importlib.metadata import version; print(version("tenon"))')
expect "^tenon $version\$" tenon --version
expect '^3 ranks have the right arrays$' tenon run -n 3 venv/bin/python "$here/arrays.py"
expect '^2 ranks have the right gradients$' tenon run -n 2 venv/bin/python "$here/gradients.py"
expect '^2 ranks have the right gradients$' venv/bin/python -m torch.distributed.run --nproc-per-node 2 \
    --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 "$here/gradients.py"

echo "-- a vendor's component"
tenon scaffold --wrapper barrier acme acme
expect 'barrier acme passes' make -C acme check CHECKFLAGS=--quick
