# Runs the pipelines in the ConfigMap `noctua-pipelines`. It takes no calls, and a second runner would
# only repeat the first's work. An overlay that has pipelines sets `replicas` to 1.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: noctua-pipelines
spec:
  replicas: 0
  selector:
    matchLabels: {app.kubernetes.io/name: noctua-pipelines}
  template:
    metadata:
      labels: {app.kubernetes.io/name: noctua-pipelines}
    spec:
      containers:
        - name: noctua
          command: [noctua]
          args: [pipeline, run, --watch]
          envFrom:
            - secretRef: {name: noctua-secrets}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: pipelines, mountPath: /project/pipelines, readOnly: true}
      volumes:
        - {name: pipelines, configMap: {name: noctua-pipelines}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: noctua-pipelines
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: noctua-pipelines}
  policyTypes: [Ingress]
