description: After a scale-in, no member remembers the one that left, and no log has a panic.
engine: etcd
shape: {replicas: 4}
steps:
  - scale-in: {to: 3}
  - assert: members.all(m, size(m.peers) == 3)
  - assert: size(objects.filter(o, o.kind == 'PersistentVolumeClaim')) == 3
  - assert: pods.all(p, !logs[p.metadata.name]['etcd'].contains('panic'))
