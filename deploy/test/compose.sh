#!/bin/bash
# Runs deploy/compose.yaml: a turn, and another in a new container on the same volume.
# shellcheck source=deploy/test/lib.sh
. "$(dirname "$0")/lib.sh"

export BERTH_TOKEN=made-up-admin-key BERTH_SCRIPTED=true
server=http://127.0.0.1:8470
cat >/run/override.yaml <<EOF
services:
  berth:
    image: $IMAGE
    volumes: ["$RUN/clis:/var/lib/berth/cache:ro"]
EOF
compose() { docker-compose --progress quiet -f "$HERE/../compose.yaml" -f /run/override.yaml "$@"; }
trap 'compose logs >"$RUN/log/berth-compose.log"; compose down --volumes' EXIT

say "Compose: up"
start_docker
compose down --volumes # What a killed run has left.
compose up --no-build --wait --wait-timeout 300
for cli in codex claude gemini; do
	api $server/v1/chats -d "{\"id\": \"$cli\", \"cli\": \"$cli\"}" >/dev/null
	expect $server $cli "SHELL python3 -c 'print(6 * 7)' >answer; git init -q && npm --version >/dev/null && echo is-\$(cat answer)" is-42
done

say "Compose: down, and up again"
compose down
compose up --no-build --wait --wait-timeout 300
expect $server codex "SHELL echo still-\$(cat answer)" still-42
expect $server codex RECALL "First prompt: SHELL python3"
