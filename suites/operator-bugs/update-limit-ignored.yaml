description: >
  A rolling update that is limited to fewer pods than the component has updates them all.
  https://github.com/apecloud/kubeblocks/issues/10641
engine: etcd
steps:
  - partial-update
