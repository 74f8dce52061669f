description: >
  Deleting a cluster removes the volumes that its retention policy should keep.
  https://github.com/apecloud/kubeblocks/pull/10043
engine: etcd
steps:
  - delete: {volumes: Retain}
