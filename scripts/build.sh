#!/bin/sh
# build.sh OUTPUT [FLAGS OF GO BUILD] builds a static berth. For Linux it first builds the guest, as $GUEST if that
# is set, and embeds it in place of the empty cmd/berth/guest.bin.
set -eu
export CGO_ENABLED=0
out=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
guest=${GUEST:-$work/guest}

if [ "$(go env GOOS)" = linux ]; then
	go build -o "$guest" "$@" -ldflags '-s -w' -buildvcs=false ./cmd/berth-guest
	printf '{"Replace": {"cmd/berth/guest.bin": "%s"}}' "$guest" >"$work/overlay.json"
	set -- -overlay "$work/overlay.json" "$@"
fi
go build -o "$out" "$@" ./cmd/berth
