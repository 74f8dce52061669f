description: >
  With the isolation check off, a primary whose node is cut off takes writes beside its successor.
  https://github.com/cloudnative-pg/cloudnative-pg/issues/7407
operator: cloudnative-pg
engine: postgresql
steps:
  - patch:
      merge: {spec: {probes: {liveness: {isolationCheck: {enabled: false}}}}}
      allow: [restart, election]
  - node-partition
