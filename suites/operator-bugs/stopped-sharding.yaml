description: >
  A sharding that has been stopped cannot be deleted.
  https://github.com/apecloud/kubeblocks/issues/9612
engine: redis-cluster
shape: {replicas: 1}
steps: [stop, delete]
