description: >
  The official addon's role probe succeeds with no role if etcd is slower than 300 ms. The next
  probe comes a minute later, and until then the leader's Service leads nowhere.
engine: etcd
steps:
  - delete-pod
  - kill-1
