description: A member that is deleted as it joins still joins.
engine: etcd
steps:
  - scale-out: {to: 4, settle: false}
  - delete-pod: {pod: 3}
