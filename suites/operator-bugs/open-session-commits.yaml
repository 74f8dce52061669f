description: >
  An isolated primary is told to stop, but by default waits three minutes for its open sessions,
  which go on committing. https://github.com/cloudnative-pg/cloudnative-pg/issues/11280
operator: cloudnative-pg
engine: postgresql
steps:
  - patch:
      merge: {spec: {smartShutdownTimeout: 180}}
  - node-partition
