#!/bin/sh
# test/cluster/hosts.sh sweep.sh PREFIX MODEL SECONDS [PACER...]
#
# Replays a model on two test hosts, with the Tenon that is installed in PREFIX, while the link takes from a third to three
# times the compute time. RATIOS and ITERATIONS change the points and their length.
# shellcheck disable=SC2154  # hosts.sh sets agent
set -eu
PATH=$PATH:/usr/sbin:/sbin
export OMPI_MCA_plm_rsh_agent="$agent" OMPI_MCA_oob_tcp_if_include=eth0
tenon=$1/bin/tenon replay=$1/libexec/tenon/examples/replay model=$2 seconds=$3
shift 3
[ $# != 0 ] || set -- priority fifo
parameters=$("$replay" "$model" | cut -d ' ' -f 1)

for ratio in ${RATIOS:-0.333 0.6 1 1.7 3}; do
    gigabits=$(awk "BEGIN { print $parameters * 32 / ($ratio * $seconds) / 1e9 }")
    # An Ethernet frame of 1514 bytes carries 1448 bytes of TCP payload.
    rate=$(awk "BEGIN { printf \"%.0f\", $gigabits * 1e6 * 1514 / 1448 }")
    for host in h1 h2; do
        "$agent" $host tc qdisc replace dev eth1 root tbf rate "${rate}kbit" burst 256kb limit 16mb
    done
    for pacer; do
        timeout 600 "$tenon" run -n 2 --hosts h1,h2 --mca transport_if_include eth1 --mca pacer "$pacer" \
            "$replay" "$model" "$seconds" "$gigabits" "${ITERATIONS:-3}"
    done
done
