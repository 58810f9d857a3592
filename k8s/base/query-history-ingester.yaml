apiVersion: apps/v1
kind: Deployment
metadata:
  name: noctua-query-history-ingester
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-query-history-ingester}
  template:
    metadata:
      labels: {app.kubernetes.io/name: noctua-query-history-ingester}
    spec:
      containers:
        - name: noctua
          command: [noctua-query-history-ingester]
          args:
            - --listen=0.0.0.0:7425
          envFrom:
            - secretRef: {name: noctua-secrets}
          ports:
            - {name: grpc, containerPort: 7425}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: noctua-query-history-ingester
spec:
  # Headless, so that the name gives every replica's address.
  clusterIP: None
  selector: {app.kubernetes.io/name: noctua-query-history-ingester}
  ports:
    - {name: grpc, port: 7425}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: noctua-query-history-ingester
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: noctua-query-history-ingester}
  minReplicas: 2
  maxReplicas: 4
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: noctua-query-history-ingester
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-query-history-ingester}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: noctua-query-history-ingester
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: noctua-query-history-ingester}
  ingress:
    - from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: noctua-gateway}}
        - podSelector: {matchLabels: {app.kubernetes.io/name: noctua-auto-denormalizer}}
        - namespaceSelector: {matchLabels: {noctua/clients: "true"}}
      ports: [{port: grpc}]
    - from:
        - namespaceSelector: {matchLabels: {noctua/monitoring: "true"}}
      ports: [{port: monitor}]
