description: >
  After max_connections is raised and then removed from the spec, a failover leaves replicas that
  cannot follow. https://github.com/cloudnative-pg/cloudnative-pg/issues/10395
operator: cloudnative-pg
engine: postgresql
shape: {replicas: 3}
steps:
  - reconfigure: {name: max_connections, value: 200}
  - patch:
      merge: {spec: {postgresql: {parameters: {max_connections: null}}}}
      allow: [restart, election]
      # The primary has to go while the servers still run with the old value.
      settle: false
  - delete-pod
