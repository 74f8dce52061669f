description: >
  After a stop and a start, no pod had a role. Reported on a beta of KubeBlocks 0.7.
  https://github.com/apecloud/kubeblocks/issues/5587
engine: mongodb
steps:
  - stop
  - start
