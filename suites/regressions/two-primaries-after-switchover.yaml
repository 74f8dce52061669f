description: >
  A switchover failed, and left two primaries. Reported on a beta of KubeBlocks 0.8.4.
  https://github.com/apecloud/kubeblocks/issues/7419
engine: mongodb
steps:
  - switchover
