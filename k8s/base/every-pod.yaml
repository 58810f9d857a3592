# What every Deployment has.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set variables named after each Service, such as NOCTUA_GATEWAY_PORT.
      enableServiceLinks: false
      # Five seconds for DNS to forget the pod, 25 for running calls, and some to send telemetry.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: noctua
          image: noctua
          workingDir: /project
          env:
            - {name: NOCTUA_LOG_FORMAT, value: json}
            - {name: NOCTUA_ENGINE_SPILL_DIR, value: /scratch/spill}
            - {name: NOCTUA_HISTORY_SPOOL_DIR, value: /scratch/spool}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /project/noctua.yaml, subPath: noctua.yaml, readOnly: true}
            - {name: model, mountPath: /project/model, readOnly: true}
            - {name: scratch, mountPath: /scratch}
      volumes:
        - {name: config, configMap: {name: noctua-config}}
        - {name: model, configMap: {name: noctua-model}}
        - {name: scratch, emptyDir: {sizeLimit: 10Gi}}
