apiVersion: apps/v1
kind: Deployment
metadata:
  name: noctua-source-selector
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-source-selector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: noctua-source-selector}
    spec:
      containers:
        - name: noctua
          command: [noctua-source-selector]
          args:
            - --listen=0.0.0.0:7422
          envFrom:
            - secretRef: {name: noctua-secrets}
          ports:
            - {name: grpc, containerPort: 7422}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: noctua-source-selector
spec:
  # Headless, so that the name gives every replica's address.
  clusterIP: None
  selector: {app.kubernetes.io/name: noctua-source-selector}
  ports:
    - {name: grpc, port: 7422}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: noctua-source-selector
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: noctua-source-selector}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: noctua-source-selector
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-source-selector}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: noctua-source-selector
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: noctua-source-selector}
  ingress:
    - from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: noctua-gateway}}
      ports: [{port: grpc}]
    - from:
        - namespaceSelector: {matchLabels: {noctua/monitoring: "true"}}
      ports: [{port: monitor}]
