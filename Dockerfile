# One image has the CLI and all six services.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --workspace --bins \
    && mkdir /out \
    && find target/release -maxdepth 1 -type f -name 'noctua*' -executable -exec install -s {} /out \;

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists \
    && install -d -o 10001 -g 10001 /project /scratch
COPY --from=build /out /usr/local/bin
USER 10001:10001
WORKDIR /project
CMD ["noctua", "up"]
