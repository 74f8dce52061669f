{{- $apps := "apps.kubeblocks.io/v1" }}
{{- $redis := include "family" (list . "redis") }}
{{- $sentinel := include "family" (list . "redis-sentinel") }}
{{- $proxy := include "family" (list . "redis-twemproxy") }}
{{- include "replicated" (list . "redis-shard") }}
---
{{- include "versions" (list . "redis-shard" "redis-cluster") }}
---
{{- include "kept" (list . "redis-twemproxy" $apps "ComponentDefinition") }}
spec:
  serviceVersion: 0.5.0
  {{- include "component" (list . "redis-twemproxy" 22121 false) }}
  {{- include "sentinelVars" . }}
  services:
    - {name: twemproxy, serviceName: twemproxy, spec: {ports: [{name: redis-twemproxy, port: 22121}]}}
---
{{- include "kept" (list . "redis-shard" $apps "ComponentDefinition") }}
spec:
  serviceVersion: {{ .Values.version }}
  {{- include "component" (list . "redis-cluster" 6379 true) }}
    - name: REDIS_PASSWORD
      valueFrom:
        credentialVarRef: {name: default, optional: false, password: Required}
    - name: CLUSTER_NAME
      valueFrom:
        clusterVarRef: {clusterName: Required}
  {{- include "roles" . }}
  {{- include "configs" (list . "redis-cluster-config") }}
  lifecycleActions:
    roleProbe:
      {{ include "exec" (list . "redis-cluster" "role") }}
      periodSeconds: 1
    postProvision:
      {{ include "exec" (list . "redis-cluster" "provision" "All") }}
      preCondition: RuntimeReady
    preTerminate:
      {{ include "exec" (list . "redis-cluster" "retire" "All") }}
    {{- range $action, $function := dict "switchover" "switchover" "memberJoin" "join" "memberLeave" "leave" }}
    {{ $action }}:
      {{ include "exec" (list $ "redis-cluster" $function) }}
    {{- end }}
---
{{- include "head" (list . "redis-shard" $apps "ShardingDefinition") }}
spec:
  template:
    compDef: {{ include "family" (list . "redis-shard") }}
  shardsLimit: {minShards: 3, maxShards: 64}
  provisionStrategy: Parallel
  updateStrategy: Parallel
  systemAccounts:
    - {name: default, shared: true}
---
{{- include "head" (list . "redis" $apps "ClusterDefinition") }}
spec:
  topologies:
    - name: standalone
      default: true
      components:
        - {name: redis, compDef: {{ $redis }}}
    - name: replication
      components:
        - {name: redis, compDef: {{ $redis }}}
        - {name: redis-sentinel, compDef: {{ $sentinel }}}
      orders:
        provision: [redis-sentinel, redis]
        update: [redis-sentinel, redis]
    - name: replication-twemproxy
      components:
        - {name: redis, compDef: {{ $redis }}}
        - {name: redis-sentinel, compDef: {{ $sentinel }}}
        - {name: redis-twemproxy, compDef: {{ $proxy }}}
      orders:
        provision: [redis-sentinel, redis, redis-twemproxy]
        update: [redis-sentinel, "redis,redis-twemproxy"]
    - name: cluster
      shardings:
        - {name: shard, shardingDef: {{ include "family" (list . "redis-shard") }}}
