description: >
  After a scale-out, deleting the primary's pod left the cluster Updating for good: it registered
  with the sentinels again, and they refused the duplicate name.
  https://github.com/apecloud/kubeblocks/issues/7655
engine: redis
topology: replication-twemproxy
shape: {replicas: 2}
steps:
  - scale-out: {by: 2}
  - delete-pod
