description: >
  A cluster that was deleted after a volume expansion stayed Deleting for good.
  https://github.com/apecloud/kubeblocks/issues/6891
engine: etcd
steps:
  - volume-expansion
  - delete
