description: >
  While a replica is fenced, a lost primary is not replaced.
  https://github.com/cloudnative-pg/cloudnative-pg/pull/11274
operator: cloudnative-pg
engine: postgresql
shape: {replicas: 3}
steps:
  - patch:
      merge: {metadata: {annotations: {cnpg.io/fencedInstances: '["${cluster}-3"]'}}}
      allow: [restart]
      settle: false
  - assert: {that: cluster.status.readyInstances == 2, settle: false}
  - delete-pod: {pod: 1, settle: false}
  - assert: {that: "cluster.status.currentPrimary.endsWith('-2') && size(pods) == 3", settle: false}
  - patch:
      merge: {metadata: {annotations: {cnpg.io/fencedInstances: null}}}
