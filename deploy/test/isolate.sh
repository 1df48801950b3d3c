#!/bin/bash
# isolate.sh [--online] COMMAND… runs a command as process 1 of new namespaces, in new cgroups
# below the caller's. When it ends, the kernel ends every process, mount and link in them.
#
# It gets a clean environment, and cannot write to the machine's /etc, /var, /sys or sysctls.
# It has no network but its own, unless --online lets it reach the package registries.
set -euo pipefail

make_cgroups() {
	local controller path parent file
	while IFS=: read -r _ controller path; do
		controller=${controller#name=}
		controller=${controller:-unified}
		parent=/sys/fs/cgroup/$controller${path%/}
		[ -d "$parent" ] || continue
		mkdir "$parent/berth-cluster-$$"
		cgroups+=" $parent/berth-cluster-$$" controllers+=" $controller"
		if [ "$controller" = cpuset ]; then
			for file in cpuset.cpus cpuset.mems; do cat "$parent/$file" >"$parent/berth-cluster-$$/$file"; done
		fi
	done </proc/self/cgroup
}

clean_up() {
	local status=$?
	set +e
	trap '' INT TERM HUP
	if [ -n "$child" ]; then kill -9 "$child"; wait "$child"; fi 2>/dev/null
	for cgroup in $cgroups; do
		for _ in $(seq 300); do find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null && break; sleep 0.1; done
		[ ! -d "$cgroup" ] || { echo "cannot remove $cgroup" >&2; status=1; }
	done
	exit "$status"
}

enter() {
	local flags=(--mount --pid --uts --ipc --cgroup --fork --kill-child)
	[ -n "$online" ] || flags+=(--net)
	for cgroup in $cgroups; do echo $$ >"$cgroup/cgroup.procs"; done
	exec unshare "${flags[@]}" "$0" --inside "$@"
}

inside() {
	local resolver controller path
	resolver=$(cat /etc/resolv.conf) # It may be a link into /run.
	mount -t proc proc /proc
	umount -R /sys
	mount -t sysfs -o ro sysfs /sys
	mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
	for controller in $controllers; do
		mkdir "/sys/fs/cgroup/$controller"
		case $controller in
		unified) mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified ;;
		systemd) mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd ;;
		*) mount -t cgroup -o "$controller" cgroup "/sys/fs/cgroup/$controller" ;;
		esac
	done
	mount -t tmpfs -o mode=755 tmpfs /run
	# A pod in a user namespace may mount /proc only while an unmasked one is in view.
	mkdir /run/.proc
	mount -t proc proc /run/.proc
	for path in /proc/sys/*; do
		case $online$path in /proc/sys/net | /proc/sys/user) ;; *) mount --bind -o ro "$path" "$path" ;; esac
	done
	for path in /etc /var /opt /usr/libexec; do
		mkdir -p "/run/.overlay$path"/{upper,work}
		mount -t overlay -o "lowerdir=$path,upperdir=/run/.overlay$path/upper,workdir=/run/.overlay$path/work" overlay "$path"
	done
	rm /etc/resolv.conf
	if [ -n "$online" ]; then echo "$resolver" >/etc/resolv.conf; else touch /etc/resolv.conf; ip link set lo up; fi
	mount --make-rshared /
	exec env -i PATH="$PATH" HOME=/run TOOLS="$TOOLS" RUN="$RUN" "$@"
}

case $1 in
--enter) shift; enter "$@" ;;
--inside) shift; inside "$@" ;;
esac

export cgroups='' controllers='' online=''
child=''
if [ "$1" = --online ]; then online=yes; shift; fi
trap clean_up EXIT
trap 'exit 130' INT TERM HUP
make_cgroups
"$0" --enter "$@" &
child=$!
status=0
wait "$child" || status=$?
child=''
[ $status = 0 ]
