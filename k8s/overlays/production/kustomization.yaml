# Two replicas or more of each service, Trino, a pipeline runner, and an OpenTelemetry collector.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../../base]

images:
  - {name: noctua, newName: registry.example.com/noctua, newTag: 0.1.0}

replicas:
  - {name: noctua-pipelines, count: 1}

configMapGenerator:
  - {name: noctua-config, namespace: noctua, behavior: replace, files: [noctua.yaml]}
  - {name: noctua-model, namespace: noctua, behavior: merge, files: [model/orders.yaml]}
  - {name: noctua-pipelines, namespace: noctua, behavior: merge, files: [pipelines/large_orders.yaml]}

patches:
  - target: {kind: Deployment}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: any}
      spec:
        template:
          spec:
            containers:
              - name: noctua
                env:
                  - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://otel-collector.monitoring:4318"}
                  - {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
                  - {name: OTEL_TRACES_SAMPLER_ARG, value: "0.1"}
