#!/bin/sh
# slurm.sh COMMAND...: inside hosts.sh, starts Slurm on the three hosts, and runs the command.
# shellcheck disable=SC2154  # hosts.sh sets cluster and agent
set -eu
export SLURM_CONF="$cluster/slurm.conf"
mkdir "$cluster/state"
head -c 128 /dev/urandom >"$cluster/munge.key"
chmod 600 "$cluster/munge.key"
cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=h1
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$cluster/munge.socket
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/%n
SlurmctldPidFile=$cluster/controller.pid
SlurmdPidFile=$cluster/%n/daemon.pid
TmpFS=/dev/shm
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/linear
SlurmdParameters=config_overrides
MailProg=/bin/true
ReturnToService=2
NodeName=h[1-3] CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
EOF
echo CgroupPlugin=cgroup/v1 >"$cluster/cgroup.conf" # otherwise Slurm looks for cgroups, which the hosts lack
munged --force --key-file="$cluster/munge.key" --socket="$cluster/munge.socket" --pid-file="$cluster/munge.pid" \
    --seed-file="$cluster/munge.seed" --log-file="$cluster/munge.log" 2>/dev/null
slurmctld
for host in h1 h2 h3; do
    "$agent" $host slurmd
done
# shellcheck disable=SC2016  # that shell expands it
timeout 60 sh -c 'until [ "$(sinfo -ho %D:%t 2>/dev/null)" = 3:idle ]; do sleep 0.1; done'
exec "$@"
