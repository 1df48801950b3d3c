# shellcheck shell=bash
# What the scripts here share. TOOLS outlasts a run, and RUN does not.
set -euo pipefail

HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export HERE IMAGE=localhost/berth:test

say() { echo "[$(date +%T)] $*"; }
fail() { echo "FAIL: $*" >&2; exit 1; }

# within SECONDS COMMAND… repeats a command until it succeeds.
within() {
	local end=$((SECONDS + $1)) output
	shift
	until output=$("$@" 2>&1); do
		((SECONDS < end)) || fail "timed out: $*: $output"
		sleep 0.3
	done
}

# contains WHAT TEXT PART
contains() { [[ $2 == *"$3"* ]] || fail "$1: wanted \"$3\" in: $2"; }

# daemon NAME COMMAND… runs until isolate.sh ends.
daemon() { "${@:2}" >>"$RUN/log/$1.log" 2>&1 </dev/null & disown; }

start_docker() {
	export DOCKER_HOST=unix:///run/docker.sock DOCKER_CONFIG=/run/docker-config
	mkdir "$DOCKER_CONFIG"
	echo "{\"cliPluginsExtraDirs\": [\"$TOOLS/debian/usr/libexec/docker/cli-plugins\"]}" >"$DOCKER_CONFIG/config.json"
	echo '{}' >/run/daemon.json
	# Its data is kept, for the build cache.
	daemon docker dockerd --config-file /run/daemon.json --data-root "$TOOLS/docker" --storage-driver overlay2 \
		--bridge=none --iptables=false --ip6tables=false --ip-forward=false
	within 60 docker info
}

# api URL [CURL ARGUMENT…]
api() { curl -sSN --fail-with-body --max-time 180 -H "Authorization: Bearer $BERTH_TOKEN" "$@"; }

# turn SERVER CHAT MESSAGE prints the answer. It fails unless the turn completes.
turn() {
	local events
	events=$(api "$1/v1/chats/$2/turns" -d "$(jq -n --arg m "$3" '{message: $m}')") || fail "$2: $3: $events"
	jq -es 'last | .type == "turn.finished" and .status == "completed"' <<<"$events" >/dev/null || fail "$2: $3: $(tail -n 3 <<<"$events")"
	jq -j 'select(.type == "text.delta").text' <<<"$events"
}

# expect SERVER CHAT MESSAGE PART checks that the answer has that part.
expect() {
	local answer
	answer=$(turn "$1" "$2" "$3")
	contains "$2: $3" "$answer" "$4"
}
