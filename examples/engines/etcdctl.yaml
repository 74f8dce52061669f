# yaml-language-server: $schema=../../docs/engine.schema.json
# etcd, tested as if Shakedown had no driver for it: through etcdctl in its own pods.
name: etcdctl
addon: etcd
components:
  - {name: etcd, port: 2379, roles: {primary: leader, replica: follower}}
service: {name: client, createFor: leader}
promise: {fencing: true}
failover: {time: 2s}
commands:
  write: etcdctl --endpoints "$HOST:$PORT" put "$KEY" "$VALUE"
  # A serializable read is answered from the member's own copy.
  read: etcdctl --endpoints "$HOST:$PORT" get --consistency s --prefix "$PREFIX"
  role: |
    etcdctl --endpoints "$HOST:$PORT" endpoint status --write-out fields |
      awk '/^"MemberID"/ { self = $3 } /^"Leader"/ { print ($3 "" == self "" ? "primary" : "replica") }'
  version: etcdctl --endpoints "$HOST:$PORT" endpoint status --write-out fields | grep '^"Version"'
