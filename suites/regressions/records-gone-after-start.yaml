description: >
  After a stop and a start, Kafka's data was gone. Reported on KubeBlocks 0.6.2.
  https://github.com/apecloud/kubeblocks/issues/5350
engine: kafka
steps:
  - stop
  - start
