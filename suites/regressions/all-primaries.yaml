description: >
  A new Redis Cluster never formed: all six pods stayed primaries. The report also had an operator
  newer than its addon and a NodePort Service for each pod, which this scenario does not.
  https://github.com/apecloud/kubeblocks/issues/10460
engine: redis-cluster
shape: {shards: 3, replicas: 2}
steps:
  - create
  - connect
