#!/usr/bin/env bash
# Builds and starts berth and this app, on loopback. Ctrl-C stops both.
set -euo pipefail

if [[ $# -gt 1 || ${1---scripted} != --scripted ]]; then
  echo "usage: [PORT=3000] [BERTH_PORT=8471] [BERTH_DATA_DIR=DIR] $0 [--scripted]" >&2
  exit 2
fi
data=$(realpath -m "${BERTH_DATA_DIR:-$(dirname "$0")/.data}")
cd "$(dirname "$0")"

port=${PORT:-3000}
berth_port=${BERTH_PORT:-8471}
app_url=http://127.0.0.1:$port
export BERTH_URL=http://127.0.0.1:$berth_port NEXT_TELEMETRY_DISABLED=1

for taken in "$port" "$berth_port"; do
  if (: <"/dev/tcp/127.0.0.1/$taken") 2>/dev/null; then
    echo "Port $taken is in use. Choose others with PORT and BERTH_PORT." >&2
    exit 1
  fi
done

# await NAME PID URL returns once URL answers 200, and fails if the process ends first.
await() {
  until node -e 'fetch(process.argv[1]).then((r) => process.exit(+!r.ok), () => process.exit(1))' "$3"; do
    kill -0 "$2" 2>/dev/null || { echo "$1 did not start." >&2; exit 1; }
    sleep 0.3
  done
}

trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

make -s -C ../.. build example-nextjs >&2

key=$(node -p 'crypto.randomBytes(24).toString("hex")')
BERTH_TOKEN=$key ../../bin/berth serve --listen "127.0.0.1:$berth_port" --data-dir "$data" \
  --cors-origins "$app_url,http://localhost:$port" --shutdown-grace 1s "$@" >&2 &
berth=$!

# The app is built again only if its files, the SDK or the variables that Next.js inlines have changed.
inputs=$({
  find . node_modules/berth-sdk \( -path ./node_modules -o -name .next -o -name .data -o -name next-env.d.ts \) -prune \
    -o -type f -exec cksum {} +
  env | grep ^NEXT_PUBLIC_ || true
} | sort | cksum)
if [[ $inputs != "$(cat .next/inputs 2>/dev/null)" ]]; then
  rm -f .next/inputs
  node_modules/.bin/next build >&2
  echo "$inputs" >.next/inputs
fi
await berth "$berth" "$BERTH_URL/healthz"

BERTH_TOKEN=$key node_modules/.bin/next start --hostname 127.0.0.1 --port "$port" >&2 &
await Next.js $! "$app_url"

echo "Open $app_url"
wait -n "$berth" $!
