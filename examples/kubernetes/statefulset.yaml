# Replicas that share the tables; use it instead of the Deployment. It needs Kubernetes 1.28 or later, and the ConfigMap
# and the Secret of docs/deployment.md.
apiVersion: v1
kind: Service
metadata:
  name: snconnect
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: snconnect}
  ports:
    - {name: http, port: 4195}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: snconnect
spec:
  replicas: 2 # keep SHARD_COUNT equal to this
  serviceName: snconnect
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: snconnect}
  template:
    metadata:
      labels: {app.kubernetes.io/name: snconnect}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "4195"}
    spec:
      automountServiceAccountToken: false
      # Longer than the pipeline's shutdown_timeout of 20s.
      terminationGracePeriodSeconds: 30
      containers:
        - name: snconnect
          image: snconnect:dev # replace with the image you pushed
          args: [run, /etc/snconnect/pipeline.yaml]
          envFrom:
            - secretRef: {name: snconnect}
          env:
            - name: SHARD_COUNT
              value: "2"
            - name: SHARD_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
          ports:
            - {name: http, containerPort: 4195}
          # A restart does not mend an outage, so liveness ignores the connections.
          livenessProbe:
            httpGet: {path: /ping, port: http}
          readinessProbe:
            httpGet: {path: /ready, port: http}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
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
