#!/bin/sh
# test/cluster/hosts.sh compare_training.sh PYTHON [OPTION...]
#
# Runs train.py on two test hosts, with the options, over a link on which the allreduce of the gradients takes as long as
# the computation of a step. `tenon` must be on the PATH. The modes take turns, ROUNDS times. Each line ends with the
# checksum of the run's loss curve, which is printed to four decimals. MBITS sets the link's rate instead.
# shellcheck disable=SC2154  # hosts.sh sets agent
set -eu
PATH=$PATH:/usr/sbin:/sbin
export OMPI_MCA_plm_rsh_agent="$agent" OMPI_MCA_oob_tcp_if_include=eth0 GLOO_SOCKET_IFNAME=eth1 OMP_NUM_THREADS=1
python=$1
shift

# Each host gets one CPU of its own, for both computing and communicating.
# shellcheck disable=SC2016  # the rank expands it
train() {
    timeout 600 tenon run -n 2 --hosts h1,h2 --mca transport_if_include eth1 \
        sh -c 'exec taskset -c "$PMIX_RANK" "$@"' sh "$python" "$(dirname "$0")/train.py" "$@"
}

if [ -z "${MBITS:-}" ]; then
    computing=$(train "$@" --mode compute)
    echo "$computing" | tail -n 1
    # An Ethernet frame of 1514 bytes carries 1448 bytes of TCP payload.
    MBITS=$(echo "$computing" | awk 'END { printf "%.0f", $2 * 32 / $6 / 1000 * 1514 / 1448 }')
fi
echo "link: $MBITS Mbit/s"
for host in h1 h2; do
    "$agent" $host tc qdisc replace dev eth1 root tbf rate "${MBITS}mbit" burst 256kb limit 16mb
done

for _ in $(seq "${ROUNDS:-3}"); do
    for mode in ${MODES:-communicate gloo paced buckets tenon}; do
        output=$(train "$@" --mode "$mode")
        echo "$output" | awk '/^step/ { last = $4; first = first ? first : last } END {
            printf "%s%s", $0, last ? ", loss " first " to " last : "" }'
        echo "$output" | grep ^step | cksum | awk '{ print $2 ? ", curve " $1 : "" }'
    done
done
