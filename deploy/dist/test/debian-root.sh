#!/bin/bash
# debian-root.sh DIRECTORY makes the Debian root of which run.sh boots a copy, unless it is there already.
# shellcheck source=deploy/test/lib.sh
. "$(dirname "$0")/../../test/lib.sh"

root=$1
# The first release of Debian with Node.js 20 and AppArmor 4.
suite=trixie
packages=(adduser apparmor ca-certificates curl fish lintian nodejs npm qemu-user shellcheck systemd unzip zsh)

recipe="$suite ${packages[*]}"
[ "$(cat "$root.done" 2>/dev/null)" != "$recipe" ] || exit 0
mirror=$(cat /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null | grep -v '^#' | grep -Eom 1 'https?://[^ ]+/debian\b' | head -n 1) || true
[ -n "$mirror" ] || fail "apt's sources name no Debian mirror"

say "installing Debian $suite in $root, once"
rm -rf "$root" "$root.done"
# In namespaces, so that no mount or process stays if a step fails.
private() { unshare --mount --pid --fork --kill-child "$@" >>"$root.log" 2>&1 || fail "$*: $(tail -n 20 "$root.log")"; }
private --mount-proc debootstrap --variant=minbase "$suite" "$root" "$mirror"
apt-config dump | sed -En '/^Acquire::(Check-|https?::Proxy)/p' >"$root/etc/apt/apt.conf.d/50machine"
install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101' # Starts no service.
private --mount-proc="$root/proc" chroot "$root" env DEBIAN_FRONTEND=noninteractive \
	apt-get install -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "${packages[@]}"
rm "$root/usr/sbin/policy-rc.d" "$root"/var/cache/apt/archives/*.deb "$root.log"
echo "$recipe" >"$root.done"
