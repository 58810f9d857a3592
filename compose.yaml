# The six services on PostgreSQL and MinIO, to try on one machine. Nobody is authenticated, so only
# the gateway's ports are published, and only on loopback. PROJECT is the folder with `model/`.
name: noctua

x-noctua: &noctua
  image: noctua
  build: .
  read_only: true
  restart: on-failure
  tmpfs: ["/scratch:uid=10001"]
  volumes: ["${PROJECT:?name the project's folder}:/project:ro"]
  depends_on:
    postgres: {condition: service_healthy}
    minio: {condition: service_started}
  environment:
    NOCTUA_ALLOW_ANONYMOUS: "true"
    NOCTUA_CATALOG_URI: &database postgres://noctua:${PASSWORD:?choose a password}@postgres/noctua
    NOCTUA_STATE_URI: *database
    NOCTUA_CATALOG_WAREHOUSE: s3://lake
    NOCTUA_CATALOG_PROPERTIES_S3__ENDPOINT: http://minio:9000
    NOCTUA_CATALOG_PROPERTIES_S3__REGION: us-east-1
    NOCTUA_CATALOG_PROPERTIES_S3__PATH_STYLE_ACCESS: "true"
    NOCTUA_CATALOG_PROPERTIES_S3__ACCESS_KEY_ID: noctua
    NOCTUA_CATALOG_PROPERTIES_S3__SECRET_ACCESS_KEY: ${PASSWORD}
    NOCTUA_ENGINE_SPILL_DIR: /scratch/spill
    NOCTUA_HISTORY_SPOOL_DIR: /scratch/spool
    NOCTUA_REWRITER: http://rewriter:7421
    NOCTUA_SOURCE_SELECTOR: http://source-selector:7422
    NOCTUA_INGESTER: http://query-history-ingester:7425

services:
  gateway:
    <<: *noctua
    command: noctua-gateway --listen 0.0.0.0:7420 --postgres 0.0.0.0:5432
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:7432:5432"]
  rewriter:
    <<: *noctua
    command: noctua-rewriter --listen 0.0.0.0:7421
  source-selector:
    <<: *noctua
    command: noctua-source-selector --listen 0.0.0.0:7422
  incremental-capture:
    <<: *noctua
    command: noctua-incremental-capture --listen 0.0.0.0:7423
  auto-denormalizer:
    <<: *noctua
    command: noctua-auto-denormalizer --listen 0.0.0.0:7424
  query-history-ingester:
    <<: *noctua
    command: noctua-query-history-ingester --listen 0.0.0.0:7425

  postgres:
    image: postgres:17
    environment: {POSTGRES_USER: noctua, POSTGRES_PASSWORD: "${PASSWORD}"}
    healthcheck: {test: pg_isready --host 127.0.0.1, interval: 2s}
    volumes: ["postgres:/var/lib/postgresql/data"]
  minio:
    image: minio/minio
    entrypoint: [sh, -c, mkdir -p /data/lake && exec minio server /data]
    environment: {MINIO_ROOT_USER: noctua, MINIO_ROOT_PASSWORD: "${PASSWORD}"}
    volumes: ["minio:/data"]

volumes:
  postgres:
  minio:
