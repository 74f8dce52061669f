description: A new leader keeps its role for half a minute, with no restart and no outage.
engine: etcd
steps:
  - switchover
  - wait: 30s
