# Compares the topics with the instance every night, and has the running readers send what differs. Use it beside the
# Deployment or the StatefulSet: it needs the same ConfigMap and Secret, and reaches them through the checkpoint cache.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: snconnect-verify
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A Job fails if a loss remains or it could not tell. Another try would only read every table again.
      backoffLimit: 0
      activeDeadlineSeconds: 21600
      template:
        metadata:
          # Not the readers' label, which their Service selects.
          labels: {app.kubernetes.io/name: snconnect-verify}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          containers:
            - name: verify
              image: snconnect:dev # replace with the image you pushed
              # Without --content it reads only ids and stamps, and misses changes that left the stamp alone.
              args: [verify, --content, --repair, --live, /etc/snconnect/pipeline.yaml]
              envFrom:
                - secretRef: {name: snconnect}
              resources:
                requests: {cpu: 250m, memory: 256Mi}
                limits: {memory: 1Gi} # it grows with the rows; see docs/verify.md
              securityContext:
                runAsNonRoot: true
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
              volumeMounts:
                - {name: pipeline, mountPath: /etc/snconnect, readOnly: true}
          volumes:
            - name: pipeline
              configMap: {name: snconnect}
