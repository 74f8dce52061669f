description: >
  A replica that was rebuilt after some load stopped applying transactions.
  https://github.com/apecloud/kubeblocks/issues/7704
engine: mysql
steps:
  - connection-stress
  - rebuild-instance
