# One replica that reads every table. It needs the ConfigMap and the Secret of docs/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: snconnect
spec:
  replicas: 1
  # A rolling update would briefly run two readers on one checkpoint.
  strategy:
    type: Recreate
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
