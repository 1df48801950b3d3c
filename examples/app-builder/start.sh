#!/usr/bin/env bash
# Builds and starts berth and this app, on loopback. Ctrl-C stops both.
set -euo pipefail

if [[ $# -gt 1 || ${1---scripted} != --scripted ]]; then
  echo "usage: [PORT=3000] [BERTH_PORT=8471] [BERTH_DATA_DIR=DIR] $0 [--scripted]" >&2
  exit 2
fi
data=$(realpath -m "${BERTH_DATA_DIR:-$(dirname "$0")/.data}")
cd "$(dirname "$0")"

berth_port=${BERTH_PORT:-8471}
export PORT=${PORT:-3000} BERTH_URL=http://127.0.0.1:$berth_port

listens() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

for taken in "$PORT" "$berth_port"; do
  if listens "$taken"; then
    echo "Port $taken is in use. Choose others with PORT and BERTH_PORT." >&2
    exit 1
  fi
done

trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

make -s -C ../.. build example-app-builder >&2

key=$(node -p 'crypto.randomBytes(24).toString("hex")')
BERTH_TOKEN=$key ../../bin/berth serve --listen "127.0.0.1:$berth_port" --data-dir "$data" \
  --cors-origins "http://127.0.0.1:$PORT,http://localhost:$PORT" --shutdown-grace 1s "$@" >&2 &
berth=$!
until curl -sf --noproxy "*" -o /dev/null "$BERTH_URL/healthz"; do
  kill -0 "$berth" 2>/dev/null || { echo "berth did not start." >&2; exit 1; }
  sleep 0.1
done

BERTH_TOKEN=$key node server/main.js &
wait -n "$berth" $!
