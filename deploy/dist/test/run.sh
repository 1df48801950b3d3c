#!/bin/bash
# "make test-dist": uses all that is in dist/ as a user would, in a throw-away Debian that systemd runs.
# shellcheck source=deploy/test/lib.sh
. "$(dirname "$0")/../../test/lib.sh"

[ "$(id -u)" = 0 ] || fail "this test needs root"
command -v debootstrap >/dev/null || fail "this test needs debootstrap"
cgroups=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET) || fail "this test needs a mounted cgroup2 filesystem"
umask 022
checkout=$(realpath "$HERE/../..")
scripts=$checkout/deploy/dist/test
module=github.com/berth/berth
cache=${BERTH_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/berth}/test-dist

clean_up() {
	local status=$?
	set +e
	trap '' INT TERM HUP
	if [ -n "$machine" ]; then
		[ $status = 0 ] || inside journalctl --no-pager --lines 40 >&2
		kill -9 "$machine" && wait "$machine"
	fi 2> >(grep -v Killed >&2)
	[ ! -d "$cgroup" ] || (within 30 find "$cgroup" -depth -type d -exec rmdir {} +) || status=1
	rm -rf "$run"
	exit $status
}

# inside COMMAND… runs in the Debian, with none of the caller's variables.
inside() {
	nsenter --target "$init" --mount --pid --uts --ipc --cgroup \
		env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 NPM_CONFIG_REGISTRY="$registry" NODE_EXTRA_CA_CERTS=/etc/machine-ca.crt "$@"
}

booted() {
	init=$(cat "/proc/$machine/task/$machine/children") && init=${init% }
	[ "$(cat "/proc/$init/comm")" = systemd ] && inside systemctl is-active --quiet basic.target
}

check_reproducible() {
	say "a second build gives the same bytes"
	mkdir "$run/again"
	cp "$checkout"/dist/berth-sdk-*.tgz "$run/again"
	(umask 077 && TZ=Asia/Tokyo "$checkout/deploy/dist/build.sh" "$run/again" >/dev/null)
	diff "$checkout/dist/SHA256SUMS" "$run/again/SHA256SUMS" || fail "the builds differ"
}

# build_with_go fetches HEAD through git, as it would from its host, and leaves two programs in the Debian.
# Other modules come from the machine's cache, which the module under test does not enter.
build_with_go() (
	say "go install, and a new Go module"
	mkdir "$run/home" "$run/app"
	git init --quiet --bare --initial-branch main "$run/berth.git"
	git -C "$run/berth.git" fetch --quiet --no-tags --update-shallow "$checkout" HEAD:main
	git config --file "$run/home/.gitconfig" "url.file://$run/berth.git.insteadOf" "https://$module"
	GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY) GOCACHE=$(go env GOCACHE) GOSUMDB=$(go env GOSUMDB)
	export GOPROXY GOCACHE GOSUMDB HOME=$run/home GOPRIVATE=$module GOMODCACHE=$run/modules GOBIN=$root/opt/go
	export GOFLAGS=-trimpath # So the build cache serves, wherever the modules are.
	cd "$run/app"
	quietly go install "$module/cmd/berth@latest"
	cp "$scripts/testdata/app.go" .
	quietly go mod init example.com/app
	quietly go get "$module@latest"
	CGO_ENABLED=0 quietly go build -o "$root/opt/go/app" .
)

quietly() { "$@" >"$run/output" 2>&1 || fail "$*: $(tail -n 30 "$run/output")"; }

mkdir -p "$cache"
flock "$cache/lock" "$scripts/debian-root.sh" "$cache/debian"
registry=$(npm config get registry)
machine='' init='' cgroup=$cgroups$(sed -n 's/^0:://p' /proc/self/cgroup)/berth-dist-$$
run=$(mktemp -d /var/tmp/berth-dist.XXXXXX)
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

root=$run/root
cp -a "$cache/debian" "$root"
cp -R "$checkout/dist" "$checkout/deploy" "$root/opt"
cp --remove-destination /etc/{resolv.conf,hosts} "$root/etc"
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/machine-ca.crt" # A mirror may have a certificate that only this machine trusts.
check_reproducible
build_with_go

say "booting Debian"
mkdir "$cgroup"
(
	echo $BASHPID >"$cgroup/cgroup.procs"
	exec unshare --mount --pid --uts --ipc --cgroup --fork --kill-child "$scripts/boot.sh" "$root"
) </dev/null &
machine=$!
within 120 booted
booted # Here it sets init.

release=$(node -p "require('$checkout/sdk/package.json').version")
commit=$(git -C "$checkout" rev-parse --short=12 HEAD)
built=$release+$commit
if [ -n "$(git -C "$checkout" status --porcelain)" ]; then
	built+=.dirty
elif [ -n "$(git -C "$checkout" tag --points-at HEAD --list "v$release")" ]; then
	built=$release
fi
typescript=$(node -p "require('$checkout/sdk/package.json').devDependencies.typescript")
inside RELEASE="$release" BUILT="$built" COMMIT="$commit" TYPESCRIPT="$typescript" /opt/deploy/dist/test/checks.sh
say "passed, in $SECONDS s"
