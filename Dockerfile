# The one image: every service, the command line and the models.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bins -p oml -p oml-cell -p oml-control -p oml-router \
    && cd target/release \
    && install -D --strip -t /out/bin oml oml-server oml-indexer oml-lakewriter oml-reconciler oml-control oml-router
# The models are pinned by checksum. With them in the image, a pod downloads nothing.
RUN --mount=type=cache,target=/root/.cache/oml /out/bin/oml models /out/models

FROM debian:bookworm-slim
LABEL org.opencontainers.image.title="Open Memory Lab" org.opencontainers.image.licenses="Apache-2.0"
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --no-create-home --home-dir /tmp --shell /usr/sbin/nologin oml
COPY --from=build /out/models /usr/share/oml/models
COPY --from=build /out/bin /usr/local/bin
COPY LICENSE /usr/share/doc/oml/LICENSE
ENV OML_MODEL_DIR=/usr/share/oml/models/embedder OML_RERANKER_DIR=/usr/share/oml/models/reranker
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
CMD ["oml", "--help"]
