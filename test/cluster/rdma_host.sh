#!/bin/bash
# rdma_host.sh COMMAND...: runs it on an emulated host whose RDMA cards are Linux's soft-RoCE, and exits as it does. So
# the verbs are real, and registered pages are really pinned. Exits with 77, and says why, if the host cannot be made.
#
# The host has no network to the outside. It sees this machine's files read-only, and the command starts in an empty
# folder, with the variables PATH, LD_LIBRARY_PATH and TENON_*. QEMU emulates the CPU, so times mean nothing.
#
# The host has   eth0 10.88.0.1, with the card rxe0
#                eth0.7 10.88.7.1, a VLAN on eth0
#                bond1 10.88.1.1, a bond of one interface, with the card rxe1
#                plain0 10.88.9.1, with no card
#
# $TENON_TEST_KERNEL is a folder that holds a kernel's boot/ and lib/modules/, such as Debian's package of one after
# `dpkg -x`. The default is this machine's root.
set -eu -o pipefail
PATH=$PATH:/usr/sbin:/sbin

if [ "$1" = --inside ]; then
    hostname localhost
    ulimit -l unlimited
    # libfabric searches the kernel's symbols for a GPU driver as it starts, which takes seconds here.
    mount --bind /dev/null /proc/kallsyms
    ip -batch - <<END
link add eth0 type dummy
link add eth0.7 link eth0 type vlan id 7
link add bond1 type bond mode active-backup
link add member0 master bond1 type dummy
link add plain0 type dummy
address add 10.88.0.1/24 dev eth0
address add 10.88.7.1/24 dev eth0.7
address add 10.88.1.1/24 dev bond1
address add 10.88.9.1/24 dev plain0
$(printf 'link set %s up\n' lo eth0 eth0.7 member0 bond1 plain0)
END
    rdma link add rxe0 type rxe netdev eth0
    rdma link add rxe1 type rxe netdev bond1
    mkdir /run/work && cd /run/work
    export TMPDIR=/run
    exec "${@:2}"
fi

unavailable() {
    echo "$1" >&2
    exit 77
}

[ "$(uname -m)" = x86_64 ] || unavailable 'the emulated host is an x86-64, and this machine is not'
for tool in qemu-system-x86_64 busybox cpio modprobe ip rdma; do
    command -v $tool >/dev/null || unavailable "there is no $tool"
done
! ldd "$(command -v busybox)" >/dev/null 2>&1 || unavailable 'busybox is not linked statically'
[ -f /etc/libibverbs.d/rxe.driver ] || unavailable 'libibverbs has no driver for soft-RoCE'

kernel=${TENON_TEST_KERNEL:-/}
modules=
for image in "$kernel"/boot/vmlinuz-*; do
    [ -r "$image" ] && modules=$(modprobe --dirname "$kernel" --set-version "${image##*/vmlinuz-}" --show-depends --all \
        virtio_pci 9pnet_virtio 9p dummy 8021q bonding crc32_generic rdma_rxe rdma_ucm 2>/dev/null) && break
    modules=
done
[ -n "$modules" ] || unavailable "$kernel has no kernel with soft-RoCE and 9P. Set TENON_TEST_KERNEL"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch"/initrd/{bin,modules,root}
cp "$(command -v busybox)" "$scratch/initrd/bin"
number=100
while read -r module; do
    cp "$module" "$scratch/initrd/modules/$((number++))-${module##*/}"
done < <(awk '$1 == "insmod" && !seen[$2]++ { print $2 }' <<<"$modules")

{
    # shellcheck disable=SC2046  # a list of names
    declare -p PATH $(compgen -e | grep -E '^(LD_LIBRARY_PATH$|TENON_)')
    printf '%q ' exec "$(realpath "$0")" --inside "$@"
} >"$scratch/initrd/command"

# The three serial ports carry the kernel's messages, the command's output and its status.
cat >"$scratch/initrd/init" <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 files /root
mount -t proc proc /root/proc
mount -t sysfs sysfs /root/sys
mount -t devtmpfs devtmpfs /root/dev
mkdir /root/dev/pts /root/dev/shm
ln -s /proc/self/fd /root/dev/fd
mount -t devpts devpts /root/dev/pts
mount -t tmpfs tmpfs /root/dev/shm
mount -t tmpfs tmpfs /root/run
exec 3>/root/dev/ttyS1 4>/root/dev/ttyS2
stty -opost <&3
stty -opost <&4
{
    chroot /root /bin/bash -c "$(cat /command)" </root/dev/null 2>&1 3>&- 4>&-
    echo $? >&4
} | cat >&3
exec 3>&- 4>&-
reboot -f
END
chmod +x "$scratch/initrd/init"
(cd "$scratch/initrd" && find . | cpio --quiet --create --format=newc) >"$scratch/initrd.cpio"

qemu-system-x86_64 -nodefaults -display none -no-reboot -accel tcg,thread=multi -cpu Nehalem -smp 2 -m 2G \
    -kernel "$image" -initrd "$scratch/initrd.cpio" \
    -append 'console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0 no_timer_check nowatchdog cryptomgr.notests' \
    -virtfs local,path=/,mount_tag=files,security_model=none,readonly=on,multidevs=remap \
    -serial "file:$scratch/console" -serial stdio -serial "file:$scratch/status" </dev/null
if [ ! -s "$scratch/status" ]; then
    tail -n 40 "$scratch/console"
    echo 'the emulated host stopped before the command had ended'
    exit 1
fi
exit "$(cat "$scratch/status")"
