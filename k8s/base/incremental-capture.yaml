apiVersion: apps/v1
kind: Deployment
metadata:
  name: noctua-incremental-capture
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-incremental-capture}
  template:
    metadata:
      labels: {app.kubernetes.io/name: noctua-incremental-capture}
    spec:
      containers:
        - name: noctua
          command: [noctua-incremental-capture]
          args:
            - --listen=0.0.0.0:7423
          envFrom:
            - secretRef: {name: noctua-secrets}
          ports:
            - {name: grpc, containerPort: 7423}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: noctua-incremental-capture
spec:
  # Headless, so that the name gives every replica's address.
  clusterIP: None
  selector: {app.kubernetes.io/name: noctua-incremental-capture}
  ports:
    - {name: grpc, port: 7423}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: noctua-incremental-capture
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: noctua-incremental-capture}
  minReplicas: 2
  maxReplicas: 4
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: noctua-incremental-capture
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-incremental-capture}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: noctua-incremental-capture
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: noctua-incremental-capture}
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {noctua/clients: "true"}}
      ports: [{port: grpc}]
    - from:
        - namespaceSelector: {matchLabels: {noctua/monitoring: "true"}}
      ports: [{port: monitor}]
