description: >
  A primary whose server is frozen, while its manager runs, is never demoted and never rejoins.
  https://github.com/cloudnative-pg/cloudnative-pg/issues/11348
operator: cloudnative-pg
engine: postgresql
steps:
  - exec:
      command: [sh, -c, 'for p in /proc/[0-9]*; do grep -qx postgres $p/comm && kill -STOP ${p#/proc/}; done; true']
      allow: [restart, election]
      settle: false
  - assert: cluster.status.currentPrimary.endsWith('-2')
