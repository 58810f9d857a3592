# The Secret `noctua-secrets` has NOCTUA_CATALOG_URI, NOCTUA_STATE_URI and any keys.
catalog:
  warehouse: s3://lake
  properties: {s3.region: us-east-1}

access:
  jwt:
    jwks: https://login.example.com/.well-known/jwks.json
    issuer: https://login.example.com
    audience: noctua
