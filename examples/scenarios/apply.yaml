description: A disruption budget does not keep the operator from restarting the pods.
engine: etcd
steps:
  - apply:
      objects:
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: keep-all}
        spec:
          maxUnavailable: 0
          selector: {matchLabels: {app.kubernetes.io/instance: "${cluster}"}}
  - restart
