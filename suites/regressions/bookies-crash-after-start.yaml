description: >
  After a stop, Pulsar's start failed, and its bookies crashed again and again.
  https://github.com/apecloud/kubeblocks/issues/4342
engine: pulsar
steps:
  - stop
  - start
