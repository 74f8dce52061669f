description: >
  A primary that was stopped returned as a second primary. In the report the replicas also lagged.
  https://github.com/apecloud/kubeblocks/issues/9265
engine: mysql
steps:
  - kill-1
