#!/bin/bash
# "make test-cluster": tests the image, the Compose file and the chart, on real engines in private namespaces.
# run.sh [PRIVILEGE…] tests the chart with those alone.
# shellcheck source=deploy/test/lib.sh
. "$(dirname "$0")/lib.sh"

[ "$(id -u)" = 0 ] || fail "this test needs root"
[ -f /etc/debian_version ] || fail "this test needs Debian"
[ -d /sys/fs/cgroup/devices ] || fail "this test needs cgroup v1, or the hybrid layout"
command -v micromamba >/dev/null || fail "this test needs micromamba, for programs from conda-forge"
[ $# != 0 ] || set -- userNamespace privileged

umask 022
export TOOLS=${BERTH_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/berth}/test-cluster RUN
export PATH=$TOOLS/debian/usr/bin:$TOOLS/debian/usr/sbin:$TOOLS/conda/bin:$PATH:/usr/sbin:/sbin
mkdir -p "$TOOLS"
exec 9>"$TOOLS/lock"
flock --nonblock 9 || fail "another run is using $TOOLS"

clean_up() {
	local status=$?
	trap '' INT TERM HUP
	if [ -n "$child" ]; then kill "$child" 2>/dev/null && wait "$child" || true; fi
	if [ $status != 0 ]; then
		rm -rf "$TOOLS/log"
		mv "$RUN/log" "$TOOLS/log"
		echo "The logs are in $TOOLS/log" >&2
	fi
	rm -rf "$RUN"
}

# In the background, since bash handles no signal while it waits for a command in front.
isolated() {
	"$HERE/isolate.sh" "$@" &
	child=$!
	wait "$child"
	child=''
}

child=''
RUN=$(mktemp -d /tmp/berth-cluster.XXXXXX)
trap clean_up EXIT
trap 'exit 130' INT TERM HUP
chmod 711 "$RUN" # For PostgreSQL's user, and pods in user namespaces.
mkdir "$RUN/log"

"$HERE/tools.sh"
(cd "$HERE/../.." && shellcheck --external-sources deploy/test/*.sh)
helm lint --quiet --strict "$HERE/../chart" -f "$HERE/values.yaml" --set blobURL=s3://berth
isolated --online "$HERE/image.sh" "$(go env GOROOT)" "$(go env GOPROXY)"
isolated "$HERE/compose.sh"
isolated "$HERE/cluster.sh" "$@"
say "passed, in $SECONDS s"
