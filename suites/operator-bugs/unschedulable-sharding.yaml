description: >
  A sharding whose pods could never be scheduled cannot be deleted.
  https://github.com/apecloud/kubeblocks/issues/9952
engine: redis-cluster
shape: {replicas: 1}
steps:
  - create: {requests: {cpu: 4096}, settle: false}
  - delete
