#!/bin/sh
# hosts.sh COMMAND...: runs it on the first of three hosts, h1 to h3, that exist only in namespaces of this script's.
# Everything in them ends with it. Exits with 77 if the privileges are missing. `$agent HOST COMMAND` stands in for ssh,
# and passes on all variables but MINE_A and MINE_B. Host N also answers to pod.hN.test, and to the address of its eth0.
#
# Host N has   eth0 10.77.0.N and twin0 10.77.0.10N, in one subnet, and routed by source address
#              eth1 10.77.1.N, with an index above 32767
#              void0 10.77.9.N, which leads nowhere
#              docker0, with the lowest address, which all hosts share
set -eu
PATH=$PATH:/usr/sbin:/sbin
if [ "$1" != --isolated ]; then
    isolate='unshare --net --mount --pid --fork --kill-child --mount-proc'
    [ "$(id -u)" = 0 ] || isolate="$isolate --map-root-user"
    $isolate ip link add probe type veth 2>/dev/null || exit 77
    cluster=$(mktemp -d)
    export cluster
    $isolate "$0" --isolated "$@" &
    trap 'rm -rf "$cluster"' EXIT
    trap 'kill -KILL $!; exit 1' INT TERM
    wait $!
    exit
fi
shift

export agent="$cluster/agent"
cat >"$agent" <<EOF
#!/bin/sh
while [ "\${1#-}" != "\$1" ]; do shift; done
host=\$1
shift
exec nsenter -t "\$(cat $cluster/\$host.pid)" -n -u -m -i --wd="\$PWD" env -u MINE_A -u MINE_B TMPDIR=$cluster/\$host sh -c "\$*"
EOF
chmod +x "$agent"
echo "127.0.0.1 localhost $(hostname)" >"$cluster/hosts"
mount --bind "$cluster/hosts" /etc/hosts
ip link set lo up
for bridge in first second; do
    ip link add $bridge up type bridge
done

for n in 1 2 3; do
    mkdir "$cluster/h$n"
    echo "10.77.0.$n h$n pod.h$n.test" >>"$cluster/hosts"
    for alias in "pod.h$n.test" "10.77.0.$n"; do
        ln -s "h$n" "$cluster/$alias"
        ln -s "h$n.pid" "$cluster/$alias.pid"
    done
    unshare --net --uts --mount --ipc sh -ec "hostname h$n; mount -t tmpfs none /dev/shm; mount -t sysfs none /sys
        echo \$\$ >$cluster/h$n.pid; exec sleep 3600" &
    until [ -s "$cluster/h$n.pid" ]; do
        kill -0 $! || exit 77
        sleep 0.01
    done
    ip link add "a$n" up master first type veth peer name eth0 netns $!
    ip link add "b$n" up master first type veth peer name twin0 netns $!
    ip link add "c$n" index "4000$n" up master second type veth peer name eth1 index 40000 netns $!
    ip link add "d$n" up type veth peer name void0 netns $!
    "$agent" "h$n" "ip -batch -" <<EOF
link add docker0 type bridge
address add 10.0.0.1/16 dev docker0
address add 10.77.0.$n/24 dev eth0
address add 10.77.0.10$n/24 dev twin0
address add 10.77.1.$n/24 dev eth1
address add 10.77.9.$n/24 dev void0
$(printf 'link set %s up\n' lo docker0 eth0 twin0 eth1 void0)
route add 10.77.0.0/24 dev twin0 table 100
rule add from 10.77.0.10$n table 100
EOF
    "$agent" "h$n" 'echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore'
done
nsenter -t "$(cat "$cluster/h1.pid")" -n -u -m -i --wd="$PWD" env TMPDIR="$cluster/h1" "$@"
