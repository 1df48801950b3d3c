# Build deploy/Dockerfile, and push it to a registry of yours.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret that you have made. Each of its keys becomes a variable. It needs BERTH_TOKEN,
# BERTH_SECRET and BERTH_DATABASE_URL, and is the place for the bucket's and the models' keys.
existingSecret: berth

# Such as s3://bucket/prefix?region=eu-west-1
blobURL: ""

# userNamespace: an ordinary user with no capabilities, in a user namespace. Sandboxes
#   have no cgroups, so berth holds them to their limits by watching them.
# privileged: root of the machine. Each sandbox has a cgroup.
# Choose before the first install: what one has stored, the other cannot use.
privilege: userNamespace

replicas: 2

# How long a pod that stops may go on with its turns. Those that take longer fail.
shutdownGraceSeconds: 600
# How long it waits before that, for Services and ingresses to stop sending it requests.
preStopSeconds: 5
# How long a pod may take to start. It makes the default snapshot, or takes it from the bucket.
startupSeconds: 600

# Any setting of "berth serve", as a string. These beat those in config.
env:
  # To suit the memory and the disk below.
  BERTH_MAX_LIVE: "16"
  BERTH_SANDBOX_DISK: "2048"
  BERTH_BLOB_CACHE: "10240"
# More variables, in Kubernetes's own form.
extraEnv: []

# The text of a berth.toml.
config: ""

resources:
  requests:
    cpu: "1"
    memory: 8Gi
    ephemeral-storage: 20Gi # Raise it to dataSizeLimit if machines may run out of disk, which evicts pods that use more.
  limits:
    memory: 8Gi

# For the CLIs, the cache of the bucket, and sandboxes' files. Past it, the pod is evicted.
dataSizeLimit: 50Gi
extraVolumes: []
extraVolumeMounts: []

service:
  type: ClusterIP
  port: 8470
  annotations: {}

ingress:
  enabled: false
  className: ""
  # Links lead to this host, unless env has BERTH_PUBLIC_URL.
  host: ""
  # A Secret with its certificate.
  tlsSecret: ""
  annotations: {}

# Only this release's pods reach the peer port.
networkPolicy:
  enabled: true
  # Who may reach the API, as NetworkPolicy peers. Empty means anyone.
  from: []

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# It needs the cluster's metrics server, and takes the place of replicas.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # Of the CPU that is requested.
  cpuPercent: 70
  # More metrics, in the autoscaler's own form.
  metrics: []

# Pods are spread over these, where there is room.
topologyKeys:
  - kubernetes.io/hostname
  - topology.kubernetes.io/zone

# berth does not use the Kubernetes API. The account is for a web identity to the bucket.
serviceAccount:
  annotations: {}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
