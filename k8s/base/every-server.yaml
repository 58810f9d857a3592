# What the six services' Deployments have.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "7430"}
    spec:
      containers:
        - name: noctua
          env:
            - {name: NOCTUA_MONITOR, value: "0.0.0.0:7430"}
            - {name: NOCTUA_TLS_CERT_FILE, value: /tls/tls.crt}
            - {name: NOCTUA_TLS_KEY_FILE, value: /tls/tls.key}
            - {name: NOCTUA_TLS_CA_FILE, value: /tls/ca.crt}
            - {name: NOCTUA_TLS_SERVICE_CA_FILE, value: /tls/ca.crt}
          ports:
            - {name: monitor, containerPort: 7430}
          # The kubelet cannot probe through TLS, so health is also on this port.
          startupProbe: {grpc: {port: 7430}, periodSeconds: 2, failureThreshold: 60}
          readinessProbe: {grpc: {port: 7430}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 7430}, periodSeconds: 20, timeoutSeconds: 10}
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: noctua-tls}}
