description: >
  A request for as many shards as the sharding already has never ends.
  https://github.com/apecloud/kubeblocks/pull/9790
engine: redis-cluster
shape: {replicas: 1}
steps:
  - no-change-request
