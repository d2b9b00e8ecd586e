# gilnun with a browser and Korean fonts. docs/guides/install.md shows how to run it.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --path . --locked --root /built

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates chromium chromium-sandbox ffmpeg fonts-noto-cjk tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 gilnun \
 && install --directory --owner gilnun /work
COPY --from=build /built/bin/gilnun /usr/local/bin/
USER gilnun
WORKDIR /work
# Chromium's helpers need a first process that reaps them.
ENTRYPOINT ["tini", "--", "gilnun"]
CMD ["--help"]
