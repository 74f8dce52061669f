description: >
  After a failover, adding a member left the cluster Updating for good, although the request
  succeeded: etcd kept refusing a peer that it already had. Reported on KubeBlocks 1.0.2.
engine: etcd
shape: {replicas: 3}
steps:
  - kill-1
  - scale-out
