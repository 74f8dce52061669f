description: >
  In a vertical scaling, two of three pods restarted at once. Reported on a beta of KubeBlocks 0.8.1.
  https://github.com/apecloud/kubeblocks/issues/6462
engine: mongodb
steps:
  - vertical-scaling
