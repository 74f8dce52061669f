description: >
  A primary whose server is frozen, while its manager runs, is never demoted and never rejoins.
  https://github.com/cloudnative-pg/cloudnative-pg/issues/11348
operator: cloudnative-pg
engine: postgresql
steps:
  - exec:
      # The server runs again after the verdict, since its pod could not be deleted otherwise.
      command:
        - sh
        - -c
        - |
          signal() { for p in /proc/[0-9]*; do grep -qx postgres $p/comm && kill -$1 ${p#/proc/}; done; }
          signal STOP
          (sleep 320; signal CONT) >/dev/null 2>&1 &
      allow: [restart, election]
      settle: false
  - assert: cluster.status.currentPrimary.endsWith('-2')
