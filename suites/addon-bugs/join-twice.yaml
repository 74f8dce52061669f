description: >
  The official addon's join action fails for a member that etcd already has. The operator repeats
  it if a write conflict keeps it from recording the first call, and the cluster stays Updating.
engine: etcd
steps:
  - scale-out
