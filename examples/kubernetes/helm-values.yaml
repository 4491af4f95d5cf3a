# Values that make Redpanda's `connect` chart run snconnect. They need the Secret of docs/deployment.md.
#
#   helm install snconnect redpanda/connect --values helm-values.yaml --set-file config=pipeline.yaml

image:
  repository: snconnect # replace with the image you pushed
  tag: dev # without a tag the chart asks for Redpanda Connect's version

# A rolling update would briefly run two readers on one checkpoint.
updateStrategy:
  type: Recreate

telemetry: false

# The probes come from outside the pod.
http:
  enabled: true
  address: 0.0.0.0:4195

logger:
  level: INFO
  static_fields:
    "@service": snconnect

envFrom:
  - secretRef: {name: snconnect}

resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
