# In the repository root: docker build -f deploy/Dockerfile -t lacre .
# It listens on every address, so it needs the one at which browsers reach it:
#   docker run -p 127.0.0.1:8420:8420 -v lacre:/data -e LACRE_PUBLIC_URL=http://127.0.0.1:8420 lacre
FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/lacre /lacre

FROM debian:bookworm-slim
# The roots verify receivers' certificates; curl is for the health check. The default data directory
# leads to the volume: setting LACRE_DATA_DIR would pass for the operator's choice of SQLite.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home lacre \
    && install -d -o lacre -g lacre -m 700 /data \
    && ln -s /data /lacre-data
COPY --from=build /lacre /usr/local/bin/lacre
USER 10001
WORKDIR /
ENV LACRE_LISTEN=0.0.0.0:8420
VOLUME /data
EXPOSE 8420
HEALTHCHECK CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:8420/readyz"]
ENTRYPOINT ["lacre"]
CMD ["serve"]
