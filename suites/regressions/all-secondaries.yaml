description: >
  After a vertical scaling, every pod was a secondary. Reported on a beta of KubeBlocks 1.0.3.
  https://github.com/apecloud/kubeblocks/issues/10137
engine: mysql
steps:
  - vertical-scaling
