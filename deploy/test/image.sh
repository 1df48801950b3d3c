#!/bin/bash
# Builds deploy/Dockerfile, and has the image install the CLIs, for containers that have no network.
# image.sh GOROOT GOPROXY
# shellcheck source=deploy/test/lib.sh
. "$(dirname "$0")/lib.sh"

# base NAME DIRECTORY PLACE COMMAND makes a stand-in for a public base image, so that
# no image registry is needed: a minimal Debian, with the directory at that place.
base() {
	docker buildx build -q --network none -t "$1" -f - "$2" >/dev/null <<-EOF
		FROM localhost/debian
		COPY . $3
		RUN $4
		ENV SSL_CERT_FILE=/etc/machine-ca.crt NODE_EXTRA_CA_CERTS=/etc/machine-ca.crt
	EOF
}

start_docker
docker image inspect localhost/debian >/dev/null 2>&1 || tar -C "$TOOLS/rootfs" -c . | docker import - localhost/debian >/dev/null
base localhost/go "$1" /usr/local/go 'ln -s /usr/local/go/bin/go /usr/local/bin/'
base localhost/node "$TOOLS/node" /usr/local/node 'cd /usr/local/bin && ln -s ../node/bin/node ../node/bin/npm ../node/bin/npx .'

say "building the image"
docker buildx build --network host --progress plain -f "$HERE/../Dockerfile" -t "$IMAGE" \
	--build-arg GO_IMAGE=localhost/go --build-arg BASE_IMAGE=localhost/node --build-arg GOPROXY="$2" --build-arg COMMIT=0123456789ab \
	"$HERE/../.." 2>"$RUN/log/build.log" ||
	fail "the build: $(tail -n 30 "$RUN/log/build.log")"
# What the chart is upgraded to. As with any new version, its /usr differs.
docker buildx build -q --network none -t "$IMAGE-next" - >/dev/null <<EOF
FROM $IMAGE
COPY --from=$IMAGE /usr/bin/true /usr/local/bin/upgraded
EOF
docker image prune -f >/dev/null
docker save -o "$RUN/image.tar" "$IMAGE" "$IMAGE-next"

contains "the image's version" "$(docker run --rm --network none "$IMAGE" version)" "berth $(jq -r .version "$HERE/../../sdk/package.json")+0123456789ab "
contains "the image's notices" "$(docker run --rm --network none --entrypoint grep "$IMAGE" '^== ' /app/THIRD-PARTY.txt)" modernc.org/sqlite

found=$(docker run --rm --network none --user 0 --entrypoint find "$IMAGE" / -xdev -name @openai -o -name @anthropic-ai -o -name gemini-cli)
[ -z "$found" ] || fail "the image holds a CLI: $found"

say "a first start, with an empty cache"
install -d -o 10001 -g 10001 "$RUN/first"
output=$(docker run --rm --network host --read-only --tmpfs /tmp --cap-drop ALL -v "$RUN/first:/var/lib/berth" \
	--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined \
	"$IMAGE" run --scripted --cli codex TEXT 2>&1) || fail "the first start: $output"
contains "the first start" "$output" "Installing Codex"
contains "the first start" "$output" "Hello from the scripted model."
output=$(docker run --rm --network host --read-only --tmpfs /tmp --cap-drop ALL -v "$RUN/first:/var/lib/berth" \
	"$IMAGE" install claude gemini 2>&1) || fail "berth install: $output"
chmod 755 "$RUN/first/cache"
mv "$RUN/first/cache" "$RUN/clis"
rm -rf "$RUN/first"
