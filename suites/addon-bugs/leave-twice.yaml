description: >
  The official addon's leave action asks the leaving member for its id, which a removed one cannot
  answer. The operator repeats it after a write conflict, and never deletes the crashing pod.
engine: etcd
steps:
  - instance-offline
