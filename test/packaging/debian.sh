#!/bin/sh
# The end of the part `debian` of contrib/release-check. It runs as root, in a scratch folder that has `packages` and
# `source`. It installs the packages, runs a user's jobs, and purges them.
#
# That happens in a mount namespace, with overlays on the system's folders, so the system itself does not change.
set -eu
folders='usr etc var'

fail() { echo "release-check: $*" >&2 && exit 1; }
as_nobody() { setpriv --reuid=nobody --regid=nogroup --clear-groups env USER=nobody LOGNAME=nobody HOME="$PWD" "$@"; }

install_use_and_purge() {
    for folder in $folders; do
        mkdir -p "changes/$folder" "overlay/$folder"
        mount -t overlay overlay -o "lowerdir=/$folder,upperdir=$PWD/changes/$folder,workdir=$PWD/overlay/$folder" "/$folder"
    done
    # A container's dpkg may be set to leave out manuals.
    dpkg --install --path-include='*' packages/*.deb
    names=$(for package in packages/*.deb; do dpkg-deb --field "$package" Package; done)

    chown nobody .
    as_nobody sh "${0%/*}/users/pip.sh" /usr ./source/bindings/python
    rm -rf source
    as_nobody sh "${0%/*}/users/jobs.sh" /usr
    ! readelf -d count | grep -E 'R(UN)?PATH' || fail "pkg-config gives programs a search path for the system's folder"

    echo 'barrier = tree' >/etc/tenon/mca-params.d/site.conf
    as_nobody /usr/bin/tenon run -n 2 --mca mca_explain true ./count 2>&1 | grep 'barrier for the world team: tree' ||
        fail 'a job has not read /etc/tenon'
    rm /etc/tenon/mca-params.d/site.conf

    # shellcheck disable=SC2086  # a list of words
    dpkg --purge $names
    ! { dpkg-query --show && /sbin/ldconfig -p; } | grep tenon || fail 'dpkg or the loader still knows of Tenon'
}

if [ "${1:-}" = inside ]; then
    install_use_and_purge
    exit
fi
unshare --mount --propagation private sh "$0" inside

# Below /var, dpkg and man make files of their own.
left=$(cd changes && {
    find usr etc | while read -r path; do [ -e "/$path" ] || [ -h "/$path" ] || echo "/$path"; done
    find var -name '*tenon*'
})
[ -z "$left" ] || fail "the purge has left: $left"
echo 'The purge has left nothing.'
