description: >
  Scaling out a combined Kafka cluster succeeded, but the brokers then disagreed on the topics, and
  records could not be read. Later charts refuse that scaling, and scale-out is skipped for it, so
  this edits the Cluster.
engine: kafka
shape: {replicas: 1}
steps:
  - patch:
      json: [{op: replace, path: /spec/componentSpecs/0/replicas, value: 3}]
      allow: [restart, election]
      knownFailure:
        link: https://github.com/apecloud/kubeblocks-addons/pull/2993
        checks: [diverged, no-primary, multiple-primaries, outage, crash-loop, stuck]
        intermittent: true
