# The tag follows the newest patch of Go; `docker build --pull` fetches it.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev DATE=unknown
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH GOFLAGS=-trimpath make build VERSION="$VERSION" DATE="$DATE"
RUN install -d -m 1777 /rootfs/tmp && install -d -o 65532 -g 65532 /rootfs/data

FROM scratch
COPY --from=build /rootfs/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/local/go/lib/time/zoneinfo.zip /usr/share/
COPY --from=build /src/config/*.yaml /config/
COPY --from=build /src/LICENSE /src/bin/snconnect /
# Probes and scrapers come from outside the container.
ENV SNCONNECT_HTTP_ADDRESS=0.0.0.0:4195 ZONEINFO=/usr/share/zoneinfo.zip
# Numeric, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
WORKDIR /data
EXPOSE 4195
ENTRYPOINT ["/snconnect"]
