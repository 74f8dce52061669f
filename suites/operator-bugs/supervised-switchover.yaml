description: >
  With supervised updates, max_connections is lowered and the user switches over as the operator asks.
  The old primary then cannot start. https://github.com/cloudnative-pg/cloudnative-pg/issues/10716
operator: cloudnative-pg
engine: postgresql
steps:
  - reconfigure: {name: max_connections, value: 200}
  - patch:
      merge: {spec: {primaryUpdateStrategy: supervised, postgresql: {parameters: {max_connections: "150"}}}}
      allow: [restart]
      settle: false
  - assert: {that: cluster.status.phase == 'Waiting for user action', settle: false}
  - switchover
