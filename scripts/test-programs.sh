#!/usr/bin/env bash
# Gets the programs that tests use beside Go and Node.js. Root installs Debian's packages. An ordinary user gets
# those that need no root unpacked in .tools, with a command for each in .tools/bin. A test that still lacks its
# program is skipped, and says so.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
PATH=$tools/bin:$PATH:/usr/sbin

# The package of each program.
declare -A for_all=([${CHROMIUM:-chromium}]=chromium [initdb]=postgresql [nginx]=nginx-light)
declare -A for_root=([crun]=crun [debootstrap]=debootstrap [ip]=iproute2 [pip3]=python3-pip [runsc]=runsc)

# Prints the packages of the named table whose program is missing. Debian keeps PostgreSQL's out of PATH.
missing() {
	local -n table=$1
	local program
	for program in "${!table[@]}"; do
		command -v "$program" >/dev/null || compgen -G "/usr/lib/postgresql/*/bin/$program" >/dev/null || echo "${table[$program]}"
	done
}

install() {
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

unpack() {
	local apt=$tools/apt root=$tools/debian path
	local options=(-qq -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt" -o Debug::NoLocking=true)
	mkdir -p "$apt/lists/partial" "$apt/archives/partial" "$tools/bin"
	apt-get "${options[@]}" update 2> >(grep -v '^rm: ' >&2) # A container's hook cleans the system's cache.
	apt-get "${options[@]}" install --download-only --no-install-recommends "$@"
	for path in "$apt"/archives/*.deb; do dpkg-deb --extract "$path" "$root"; done
	rm -r "$apt"

	local libraries=("$root"/usr/lib/*-linux-gnu{,/pulseaudio} "$root"/lib/*-linux-gnu)
	echo "<fontconfig><dir>/usr/share/fonts</dir><dir>$root/usr/share/fonts</dir><cachedir>$root/var/cache</cachedir></fontconfig>" >"$root/fonts.conf"
	for path in "$root"/usr/{sbin/nginx,lib/chromium/chromium,lib/postgresql/*/bin/{initdb,postgres,createdb,pg_isready}}; do
		[ -x "$path" ] || continue
		printf '#!/bin/bash\nLD_LIBRARY_PATH=%q FONTCONFIG_FILE=%q exec %q "$@"\n' \
			"$(IFS=: && echo "${libraries[*]}")" "$root/fonts.conf" "$path" >"$tools/bin/${path##*/}"
		chmod +x "$tools/bin/${path##*/}"
	done
}

if command -v apt-get >/dev/null; then
	mapfile -t packages < <(missing for_all && if [ "$EUID" = 0 ]; then missing for_root; fi)
	if [ ${#packages[@]} -gt 0 ]; then
		echo "Getting Debian's ${packages[*]}."
		if [ "$EUID" = 0 ]; then install "${packages[@]}"; else unpack "${packages[@]}"; fi
	fi
fi

if ! command -v "${CHROMIUM:-chromium}" >/dev/null; then
	echo "${CHROMIUM:-chromium} not found. Install Chromium, or set CHROMIUM to the path of Chromium or Chrome." >&2
	exit 1
fi

# The S3 server of the tests of a cluster is not in Debian.
if ! command -v weed >/dev/null && [ ! -x "$tools/seaweedfs/bin/weed" ] && command -v micromamba >/dev/null; then
	micromamba create -q -y -p "$tools/seaweedfs" --override-channels -c conda-forge seaweedfs
fi
