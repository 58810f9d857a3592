apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: noctua

resources:
  - namespace.yaml
  - gateway.yaml
  - rewriter.yaml
  - source-selector.yaml
  - incremental-capture.yaml
  - auto-denormalizer.yaml
  - query-history-ingester.yaml
  - pipelines.yaml

labels:
  - pairs: {app.kubernetes.io/part-of: noctua}
    includeTemplates: true

patches:
  - path: every-pod.yaml
    target: {kind: Deployment}
  - path: every-server.yaml
    target: {kind: Deployment, name: "noctua-(gateway|rewriter|source-selector|incremental-capture|auto-denormalizer|query-history-ingester)"}

# An overlay fills these. A new noctua.yaml restarts the pods; the others are reread where they run.
configMapGenerator:
  - name: noctua-config
    literals: [noctua.yaml=]
  - name: noctua-model
    options: {disableNameSuffixHash: true}
  - name: noctua-pipelines
    options: {disableNameSuffixHash: true}
