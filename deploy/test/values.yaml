image: {repository: localhost/berth, tag: test, pullPolicy: Never}
shutdownGraceSeconds: 90
env:
  BERTH_SCRIPTED: "true"
  # Pods cannot reach npm here.
  BERTH_CACHE_DIR: /clis
extraVolumeMounts:
  - {name: clis, mountPath: /clis, readOnly: true}
# Three pods must fit on a small machine.
resources:
  requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 1Gi}
