# One replica of each service to start with, and the embedded engine.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../../base]

images:
  - {name: noctua, newName: registry.example.com/noctua, newTag: 0.1.0}

configMapGenerator:
  - {name: noctua-config, namespace: noctua, behavior: replace, files: [noctua.yaml]}
  - {name: noctua-model, namespace: noctua, behavior: merge, files: [model/orders.yaml]}

patches:
  - target: {kind: HorizontalPodAutoscaler}
    patch: '[{"op": "replace", "path": "/spec/minReplicas", "value": 1}]'
