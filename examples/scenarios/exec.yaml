description: A replica that was restarted still refuses writes.
engine: postgresql
steps:
  - delete-pod: {target: replica}
  - exec:
      target: replica
      command: [psql, -h, /tmp, -U, postgres, -c, "create table t (a int)"]
      expect: {status: 1, output: read-only transaction}
