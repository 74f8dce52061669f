description: >
  After a stop and a start, a broker with separate controllers crashed. Reported on an alpha of
  KubeBlocks 1.1, in a cluster that also had an exporter.
  https://github.com/apecloud/kubeblocks/issues/9938
engine: kafka
topology: separated
steps:
  - stop
  - start
