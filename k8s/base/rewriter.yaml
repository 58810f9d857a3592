apiVersion: apps/v1
kind: Deployment
metadata:
  name: noctua-rewriter
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-rewriter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: noctua-rewriter}
    spec:
      containers:
        - name: noctua
          command: [noctua-rewriter]
          args:
            - --listen=0.0.0.0:7421
          ports:
            - {name: grpc, containerPort: 7421}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: noctua-rewriter
spec:
  # Headless, so that the name gives every replica's address.
  clusterIP: None
  selector: {app.kubernetes.io/name: noctua-rewriter}
  ports:
    - {name: grpc, port: 7421}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: noctua-rewriter
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: noctua-rewriter}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: noctua-rewriter
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-rewriter}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: noctua-rewriter
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: noctua-rewriter}
  ingress:
    - from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: noctua-gateway}}
      ports: [{port: grpc}]
    - from:
        - namespaceSelector: {matchLabels: {noctua/monitoring: "true"}}
      ports: [{port: monitor}]
