#!/bin/bash
# engine.sh TOOLS DIR IMAGE runs a private Docker engine on DIR/docker.sock, with
# busybox as IMAGE. It prints a line when that is ready, and ends it when stdin closes.
#
# The engine is Debian's, unpacked into TOOLS and not installed. It runs under
# deploy/test/isolate.sh, which keeps it from the host's network, files and cgroups.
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

# The end of isolate.sh is that of every container. It exits with 130 once it has cleared all away.
clean_up() {
	local status=$?
	set +e
	if kill "$engine" 2>/dev/null; then
		wait "$engine"
		[ $? = 130 ] || fail "the engine did not end cleanly: $(tail -n 1 "$dir/log")"
	fi
	exit "$status"
}

tools=$1 dir=$2 image=$3
[ "$(id -u)" = 0 ] || fail "a private engine needs root"
[ -f /etc/debian_version ] || fail "a private engine needs Debian"
[ -d /sys/fs/cgroup/devices ] || fail "a private engine needs cgroup v1"
command -v ip >/dev/null || fail "a private engine needs iproute2"
[ -d "$tools" ] || unpack
export PATH=$tools/usr/bin:$tools/usr/sbin:$tools/bin:$PATH DOCKER_HOST=unix://$dir/docker.sock DOCKER_CONFIG=$dir/config

echo '{}' >"$dir/daemon.json"
TOOLS=$tools RUN=$dir "$(dirname "$0")/../deploy/test/isolate.sh" dockerd --config-file "$dir/daemon.json" --host "$DOCKER_HOST" --data-root "$dir/data" \
	--storage-driver overlay2 --iptables=false --bridge=none --oom-score-adjust=0 >"$dir/log" 2>&1 </dev/null &
engine=$!
trap clean_up EXIT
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
