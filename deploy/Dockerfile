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
# The CLIs are not ours to redistribute: the first start installs them.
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

# The cache shares a volume with the data, so that the CLIs are linked into their layer and not copied.
ENV PATH=/app:$PATH \
    HOME=/var/lib/berth \
    BERTH_DATA_DIR=/var/lib/berth/data \
    BERTH_CACHE_DIR=/var/lib/berth/cache \
    BERTH_LISTEN=0.0.0.0:8470
# A container's own filesystem is an overlay, which cannot hold a sandbox's.
VOLUME /var/lib/berth
USER 10001:10001
EXPOSE 8470
ENTRYPOINT ["berth"]
CMD ["serve"]
