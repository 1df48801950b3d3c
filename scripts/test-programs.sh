#!/usr/bin/env bash
# Gets, on Debian, the programs that tests use beside Go and Node.js. Servers are only unpacked, since installing one
# starts it; so are the browsers and ip for an ordinary user. CONTRIBUTING.md lists the tests that are skipped without theirs.
set -euo pipefail
cd "$(dirname "$0")/.."

chromium=${CHROMIUM:-chromium-headless-shell} firefox=${FIREFOX:-firefox-esr}

# The package of each program.
# shellcheck disable=SC2034 # They are read by name.
declare -A installed=() unpacked=([initdb]=postgresql [nginx]=nginx-light)
if [ "$EUID" = 0 ]; then
	tools=/var/cache/berth-test # PostgreSQL runs as nobody, who may not reach the checkout.
	installed=([$chromium]=chromium-headless-shell [$firefox]=firefox-esr [crun]=crun [debootstrap]=debootstrap [ip]=iproute2 [pip3]=python3-pip [runsc]=runsc)
else
	tools=$PWD/.tools
	unpacked+=([$chromium]=chromium-headless-shell [$firefox]=firefox-esr [ip]=iproute2)
fi
PATH=$tools/bin:$PATH:/usr/sbin

# Prints the packages of the named table whose program is missing. Debian keeps PostgreSQL's out of PATH.
missing() {
	local -n table=$1
	local program
	for program in "${!table[@]}"; do
		command -v "$program" >/dev/null || compgen -G "/usr/lib/postgresql/*/bin/$program" >/dev/null || echo "${table[$program]}"
	done
}

# One package that this release of Debian lacks does not keep out the others.
install() {
	local package
	echo "Installing $*."
	apt-get update -qq || true
	for package; do
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$package" >/dev/null || echo "Cannot install $package." >&2
	done
}

unpack() {
	local apt=$tools/apt root=$tools/debian path
	local options=(-qq -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt" -o Debug::NoLocking=true)
	echo "Unpacking $* in $tools."
	umask 022
	mkdir -p "$apt/lists/partial" "$apt/archives/partial" "$tools/bin"
	apt-get "${options[@]}" update 2> >(grep -v '^rm: ' >&2) || true # A container's hook cleans the system's cache.
	if ! apt-get "${options[@]}" install --download-only --no-install-recommends "$@"; then
		echo "Cannot download $*." >&2
		return
	fi
	for path in "$apt"/archives/*.deb; do dpkg-deb --extract "$path" "$root"; done
	rm -r "$apt"

	local libraries=("$root"/usr/lib/*-linux-gnu{,/pulseaudio} "$root"/lib/*-linux-gnu)
	echo "<fontconfig><dir>/usr/share/fonts</dir><dir>$root/usr/share/fonts</dir><cachedir>$root/var/cache</cachedir></fontconfig>" >"$root/fonts.conf"
	for path in "$root"/{,usr/}bin/ip "$root"/usr/{sbin/nginx,lib/chromium/chromium-headless-shell,lib/firefox-esr/firefox-esr,lib/postgresql/*/bin/{initdb,postgres,createdb,pg_isready}}; do
		[ -x "$path" ] || continue
		printf '#!/bin/bash\nLD_LIBRARY_PATH=%q FONTCONFIG_FILE=%q exec %q "$@"\n' \
			"$(IFS=: && echo "${libraries[*]}")" "$root/fonts.conf" "$path" >"$tools/bin/${path##*/}"
		chmod +x "$tools/bin/${path##*/}"
	done
}

if command -v apt-get >/dev/null; then
	mapfile -t packages < <(missing installed)
	[ ${#packages[@]} = 0 ] || install "${packages[@]}"
	mapfile -t packages < <(missing unpacked)
	[ ${#packages[@]} = 0 ] || unpack "${packages[@]}"
fi

if ! command -v "$chromium" "${CHROMIUM:-chromium}" >/dev/null; then
	echo "${CHROMIUM:-chromium} not found. Install Chromium, or set CHROMIUM to the path of Chromium or Chrome." >&2
	exit 1
fi
if ! command -v "$firefox" "${FIREFOX:-firefox}" >/dev/null; then
	echo "${FIREFOX:-firefox} not found. Install Firefox, or set FIREFOX to its path." >&2
	exit 1
fi

# conda PROGRAM PACKAGE [VERSION] gets a program that is not in Debian. It is not put in PATH.
conda() {
	if [ ! -x ".tools/$2/bin/$1" ] && command -v micromamba >/dev/null; then
		micromamba create -q -y -p "$PWD/.tools/$2" --override-channels -c conda-forge "$2${3:-}"
	fi
}
command -v weed >/dev/null || conda weed seaweedfs
command -v llama-server >/dev/null || conda llama-server llama.cpp '>=9222[build=cpu*]'
printf '%s\n' v22.19 "$(node --version)" | sort --version-sort --check=quiet || conda node nodejs '>=22.19,<23'

# Only after a change, since Go's cache may be empty.
collector=$PWD/.tools/bin/berth-test-collector
if [ ! -x "$collector" ] || [ -n "$(find internal/testbed/collector -newer "$collector")" ]; then
	CGO_ENABLED=0 go -C internal/testbed/collector build -buildvcs=false -o "$collector"
fi
