description: >
  A sharding's vertical scaling that is cancelled midway stays Cancelling.
  https://github.com/apecloud/kubeblocks/pull/9970
engine: redis-cluster
shape: {replicas: 1}
steps:
  - cancel-request
