description: >
  After the primary's pod was deleted, some clusters had lost data. Reported on KubeBlocks 0.7.2.
  https://github.com/apecloud/kubeblocks/issues/6025
engine: mysql
steps:
  - delete-pod
