description: >
  After a stop, the operator starts the brokers before their controller, and waits for them in vain.
  https://github.com/apecloud/kubeblocks/issues/9938
engine: kafka
topology: separated
steps:
  - stop
  - start
