# From the repository's root: docker build -f docker/Dockerfile -t bulkhead:0.3.2 .
FROM debian:12-slim AS build
WORKDIR /source
COPY .ci/install .ci/
RUN .ci/install build && apt-get install -y --no-install-recommends dpkg-dev
COPY . .
RUN make -j"$(nproc)" deb

FROM debian:12-slim
# The id is fixed so that volumes outlive the image. A new volume takes its owner from these folders.
RUN --mount=from=build,source=/source/build,target=/build \
    useradd --uid 10001 --user-group --home-dir /var/lib/bulkhead --shell /usr/sbin/nologin bulkhead && \
    apt-get update && apt-get install -y --no-install-recommends /build/bulkhead_*.deb && \
    rm -rf /var/lib/apt/lists/* && \
    install -d -o bulkhead -g bulkhead -m 700 /var/lib/bulkhead /etc/bulkhead/secret
USER 10001:10001
WORKDIR /var/lib/bulkhead
EXPOSE 8030 9030
ENTRYPOINT ["bulkhead"]
CMD ["up", "--host=0.0.0.0"]
