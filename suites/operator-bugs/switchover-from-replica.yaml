description: >
  A switchover whose source is a replica succeeds, and moves no role.
  https://github.com/apecloud/kubeblocks/issues/10138
engine: etcd
steps:
  - switchover-from-replica
