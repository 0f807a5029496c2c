# One image for each program. From the project's root:
#   docker build -f deploy/Dockerfile --target server -t maas-server .
#   docker build -f deploy/Dockerfile --target agent -t maas-agent .
#   docker build -f deploy/Dockerfile --target bus -t maas-bus .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# The caches keep OpenSSL and librdkafka, which take minutes to compile, from one build to the next.
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked --workspace --bin maas-server --bin maas-agent --bin maas-bus \
    && install -D --target-directory=/out target/release/maas-server target/release/maas-agent target/release/maas-bus

# The C library and the root certificates, with no shell and no package manager.
FROM gcr.io/distroless/cc-debian12:nonroot AS runtime
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532

FROM runtime AS bus
EXPOSE 3000
COPY --from=build /out/maas-bus /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/maas-bus"]

FROM runtime AS agent
EXPOSE 8080
COPY --from=build /out/maas-agent /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/maas-agent"]

FROM runtime AS server
EXPOSE 8080
COPY --from=build /out/maas-server /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/maas-server"]
