apiVersion: apps/v1
kind: Deployment
metadata:
  name: noctua-auto-denormalizer
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-auto-denormalizer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: noctua-auto-denormalizer}
    spec:
      containers:
        - name: noctua
          command: [noctua-auto-denormalizer]
          args:
            - --listen=0.0.0.0:7424
            - --ingester=https://noctua-query-history-ingester:7425
          envFrom:
            - secretRef: {name: noctua-secrets}
          ports:
            - {name: grpc, containerPort: 7424}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: noctua-auto-denormalizer
spec:
  # Headless, so that the name gives every replica's address.
  clusterIP: None
  selector: {app.kubernetes.io/name: noctua-auto-denormalizer}
  ports:
    - {name: grpc, port: 7424}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: noctua-auto-denormalizer
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: noctua-auto-denormalizer}
  minReplicas: 2
  maxReplicas: 4
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: noctua-auto-denormalizer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-auto-denormalizer}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: noctua-auto-denormalizer
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: noctua-auto-denormalizer}
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {noctua/clients: "true"}}
      ports: [{port: grpc}]
    - from:
        - namespaceSelector: {matchLabels: {noctua/monitoring: "true"}}
      ports: [{port: monitor}]
