#!/bin/bash
# Puts the test's programs in TOOLS, and the files of two base images.
# shellcheck source=deploy/test/lib.sh
. "$(dirname "$0")/lib.sh"

# once NAME COMMAND… makes TOOLS/NAME, unless an earlier run has finished the same command.
once() {
	[ "$(cat "$TOOLS/$1.done" 2>/dev/null)" != "$*" ] || return 0
	say "installing $1"
	rm -rf "${TOOLS:?}/$1"{,.done}
	"${@:2}" "$TOOLS/$1"
	echo "$*" >"$TOOLS/$1.done"
}

conda() { micromamba create -qy --override-channels -c conda-forge -p "${*: -1}" "${@:1:$#-1}"; }

# Pods in user namespaces need containerd 2, which Debian has from forky on.
# Its packages are unpacked and not installed, so no service starts.
engines() {
	local dir=$RUN/apt deb
	local apt=(apt-get -qq -o "Dir::Etc::sourcelist=$dir/sources.list" -o Dir::Etc::sourceparts=-
		-o "Dir::State::lists=$dir/lists" -o "Dir::Cache=$dir" -o APT::Sandbox::User=root)
	mkdir -p "$dir/lists/partial"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror forky main" >"$dir/sources.list"
	"${apt[@]}" update
	(cd "$dir" && "${apt[@]}" download busybox-static containerd containernetworking-plugins docker.io docker-cli docker-buildx)
	for deb in "$dir"/*.deb; do dpkg -x "$deb" "$1"; done
}

# In a mount namespace, so that nothing stays mounted if it fails.
minimal_debian() {
	unshare --mount debootstrap --variant=minbase bookworm "$1" "$mirror" >"$RUN/log/debootstrap.log"
	rm "$1"/var/cache/apt/archives/*.deb
	# A mirror may have a certificate that only this machine trusts.
	install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$1/etc/machine-ca.crt"
}

packages=(curl debootstrap iproute2 jq nftables postgresql)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" >/dev/null
fi
mirror=$(cat /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null | grep -v '^#' | grep -Eo 'https?://[^ ]+/debian/?( |$)' | awk 'NR == 1 { print $1 }') || true
[ -n "$mirror" ] || fail "apt's sources name no Debian mirror"

once conda conda kubernetes-{server,node,client}=1.34.3 kubernetes-helm=4.2 etcd=3.4 runc=1.4 seaweedfs=4.18 docker-compose=5 shellcheck
once node conda --relocate-prefix /usr/local/node nodejs=24
once debian engines
once rootfs minimal_debian
