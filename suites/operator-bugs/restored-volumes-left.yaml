description: >
  A cluster that is deleted while its volumes are being restored leaves their claims behind. Only
  an InstanceSet removes claims, and the cluster has none yet.
engine: etcd
shape: {replicas: 1}
steps:
  - backup
  - delete-restoring
