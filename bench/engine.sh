#!/bin/bash
# engine.sh TOOLS DIR IMAGE runs a private Docker engine on DIR/docker.sock, with
# busybox as IMAGE. It prints a line when that is ready, and ends it when stdin closes.
#
# The engine is Debian's, unpacked into TOOLS and not installed. It is process 1 of
# namespaces of its own, in new cgroups below the caller's, and cannot write to the
# host's /etc, /var, /sys or sysctls.
set -euo pipefail

fail() { echo "$*" >&2; exit 1; }

unpack() {
	local tmp
	mkdir -p "$(dirname "$tools")"
	tmp=$(mktemp -d "$dir/debs.XXXXXX")
	(cd "$tmp" && apt-get download -qq docker.io containerd runc tini busybox-static) || fail "apt-get cannot download Docker"
	# From Debian 13 on, the client is a package of its own.
	if apt-cache show docker-cli 2>/dev/null | grep '^Filename:' >/dev/null; then (cd "$tmp" && apt-get download -qq docker-cli); fi
	for deb in "$tmp"/*.deb; do dpkg -x "$deb" "$tmp/root"; done
	mv -T "$tmp/root" "$tools"
}

make_cgroups() {
	local controller path parent
	while IFS=: read -r _ controller path; do
		controller=${controller#name=}
		controller=${controller:-unified}
		parent=/sys/fs/cgroup/$controller${path%/}
		[ -d "$parent" ] || continue
		mkdir "$parent/berth-bench-$$"
		cgroups+=" $parent/berth-bench-$$" controllers+=" $controller"
		if [ "$controller" = cpuset ]; then
			for file in cpuset.cpus cpuset.mems; do cat "$parent/$file" >"$parent/berth-bench-$$/$file"; done
		fi
	done </proc/self/cgroup
}

clean_up() {
	set +e
	# The end of process 1 is that of every container.
	if [ -n "$engine" ]; then kill -9 "$engine"; wait "$engine"; fi 2>/dev/null
	for cgroup in $cgroups; do
		for _ in $(seq 50); do find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null && break; sleep 0.1; done
		[ ! -d "$cgroup" ] || { echo "cannot remove $cgroup" >&2; status=1; }
	done
	exit "$status"
}

enter() {
	for cgroup in $cgroups; do echo $$ >"$cgroup/cgroup.procs"; done
	exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child bash "$0" --inside "$@"
}

inside() {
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
	mount -t tmpfs tmpfs /run
	for path in /proc/sys/*; do
		case $path in */net | */user) ;; *) mount --bind -o ro "$path" "$path" ;; esac
	done
	for path in /etc /var /opt; do
		mkdir -p "/run/.overlay$path"/{upper,work}
		mount -t overlay -o "lowerdir=$path,upperdir=/run/.overlay$path/upper,workdir=/run/.overlay$path/work" overlay "$path"
	done
	mount --make-rshared /
	exec env -i PATH="$PATH" HOME=/run "$@"
}

case $1 in
--enter) shift; enter "$@" ;;
--inside) shift; inside "$@" ;;
esac

tools=$1 dir=$2 image=$3
[ "$(id -u)" = 0 ] || fail "a private engine needs root"
[ -f /etc/debian_version ] || fail "a private engine needs Debian"
[ -d /sys/fs/cgroup/devices ] || fail "a private engine needs cgroup v1"
[ -d "$tools" ] || unpack
export PATH=$tools/usr/bin:$tools/usr/sbin:$tools/bin:$PATH DOCKER_HOST=unix://$dir/docker.sock DOCKER_CONFIG=$dir/config
export cgroups='' controllers=''
engine=''
trap 'status=$?; clean_up' EXIT
make_cgroups

echo '{}' >"$dir/daemon.json"
bash "$0" --enter dockerd --config-file "$dir/daemon.json" --host "$DOCKER_HOST" --data-root "$dir/data" \
	--storage-driver overlay2 --iptables=false --bridge=none --oom-score-adjust=0 >"$dir/log" 2>&1 </dev/null &
engine=$!
for _ in $(seq 150); do
	if docker info >/dev/null 2>&1 || ! kill -0 "$engine" 2>/dev/null; then break; fi
	sleep 0.2
done

mkdir -p "$dir/image/bin"
cp "$(command -v busybox)" "$dir/image/bin/"
for applet in $(busybox --list); do [ "$applet" = busybox ] || ln -s busybox "$dir/image/bin/$applet"; done
tar -C "$dir/image" -c . | docker import - "$image" >/dev/null || fail "the engine did not start: $(tail -n 1 "$dir/log")"
echo ready
cat >/dev/null
