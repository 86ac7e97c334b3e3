FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --workspace --locked

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl libssl3 \
    && rm -rf /var/lib/apt/lists/* && install -d -o nobody /var/lib/waypost
COPY --from=build /src/target/release/waypost /src/target/release/waypost-worker /usr/bin/
USER nobody
ENV WAYPOST_STATE_DIR=/var/lib/waypost
CMD ["waypost-worker", "run"]
