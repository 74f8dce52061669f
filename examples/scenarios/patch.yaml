description: A new label restarts no pod, and an edit of the replicas adds a member.
engine: etcd
steps:
  - patch: {merge: {metadata: {labels: {team: a}}}}
  - patch:
      json: [{op: replace, path: /spec/componentSpecs/0/replicas, value: 4}]
