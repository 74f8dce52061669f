description: One request adds two members, and one for a component that does not exist fails.
engine: etcd
steps:
  - request:
      spec:
        type: HorizontalScaling
        horizontalScaling: [{componentName: etcd, scaleOut: {replicaChanges: 2}}]
  - request:
      spec: {type: Restart, restart: [{componentName: absent}]}
      expect: {phase: Failed}
