# The Secret `noctua-secrets` has NOCTUA_CATALOG_URI, NOCTUA_STATE_URI and any keys.
catalog:
  warehouse: s3://lake
  properties: {s3.region: us-east-1}

access:
  jwt:
    jwks: https://login.example.com/.well-known/jwks.json
    issuer: https://login.example.com
    audience: noctua

engine:
  trino:
    url: https://trino.trino:8443
    catalog: iceberg
    session: {query_max_memory: 20GB}

limits:
  query_time: 10m
