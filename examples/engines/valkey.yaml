# yaml-language-server: $schema=../../docs/engine.schema.json
# Valkey under sentinels. It speaks the protocol of Redis, so it borrows that driver.
name: valkey
title: Valkey
clusterDefinition: valkey
topology: replication
driver: redis
components:
  - {name: valkey, port: 6379, account: default, replicas: 2}
  - {name: valkey-sentinel, port: 26379, account: default, monitor: true, cpu: 500m, memory: 256Mi}
promise: {replicationLag: 5s}
failover: {time: 20s}
steps: [forced-failover]
