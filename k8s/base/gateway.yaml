apiVersion: apps/v1
kind: Deployment
metadata:
  name: noctua-gateway
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: noctua-gateway}
    spec:
      containers:
        - name: noctua
          command: [noctua-gateway]
          args:
            - --listen=0.0.0.0:7420
            - --postgres=0.0.0.0:5432
            - --rewriter=https://noctua-rewriter:7421
            - --source-selector=https://noctua-source-selector:7422
            - --ingester=https://noctua-query-history-ingester:7425
          envFrom:
            - secretRef: {name: noctua-secrets}
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: postgres, containerPort: 5432}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: noctua-gateway
spec:
  # Headless, so that the name gives every replica's address.
  clusterIP: None
  selector: {app.kubernetes.io/name: noctua-gateway}
  ports:
    - {name: grpc, port: 7420}
    - {name: postgres, port: 5432}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: noctua-gateway
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: noctua-gateway}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: noctua-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-gateway}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: noctua-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: noctua-gateway}
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {noctua/clients: "true"}}
      ports: [{port: grpc}, {port: postgres}]
    - from:
        - namespaceSelector: {matchLabels: {noctua/monitoring: "true"}}
      ports: [{port: monitor}]
