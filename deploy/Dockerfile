# From the repository's root: docker build -f deploy/Dockerfile -t berth .
ARG GO_IMAGE=golang:1.26-bookworm
# Debian or Ubuntu, with Node.js 20 or later and npm.
ARG BASE_IMAGE=node:24-bookworm-slim

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
ARG GOPROXY TARGETARCH COMMIT
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/cache \
    export GOMODCACHE=/cache/modules GOCACHE=/cache/build CGO_ENABLED=0 GOARCH=$TARGETARCH \
 && sh scripts/build.sh /berth -trimpath -ldflags "-X main.commit=$COMMIT" \
 && bash deploy/dist/notices.sh >/THIRD-PARTY.txt

# This image's /usr is the default snapshot's, so agents have what is installed here.
FROM $BASE_IMAGE
ARG EXTRA_PACKAGES
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    ca-certificates curl git jq less make patch procps python3 python3-pip python3-venv ripgrep unzip xz-utils $EXTRA_PACKAGES \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /var/lib/berth berth \
 && install -d -o berth -g berth /var/lib/berth
COPY LICENSE /usr/share/doc/berth/
# Not in /usr, which a new berth then leaves as it was.
COPY --from=build /berth /THIRD-PARTY.txt /app/

# The CLIs are not ours to redistribute, so by default the server installs them, on its volume. CLIS names those to put in the image.
ARG CLIS NPM_CONFIG_REGISTRY
ARG IMAGE_CACHE=${CLIS:+/app/cache}
RUN if [ -n "$CLIS" ]; then \
      HOME=/tmp/home BERTH_CACHE_DIR=$IMAGE_CACHE /app/berth install $CLIS && chown -R berth: $IMAGE_CACHE && rm -rf /tmp/home; \
    fi

ENV PATH=/app:$PATH \
    HOME=/var/lib/berth \
    BERTH_DATA_DIR=/var/lib/berth/data \
    BERTH_CACHE_DIR=${IMAGE_CACHE:-/var/lib/berth/cache} \
    BERTH_LISTEN=0.0.0.0:8470
# A container's own filesystem is an overlay, which cannot hold a sandbox's.
VOLUME /var/lib/berth
USER 10001:10001
EXPOSE 8470
ENTRYPOINT ["berth"]
CMD ["serve"]
