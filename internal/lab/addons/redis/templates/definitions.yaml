{{- $redis := include "name" (list . "redis-0") }}
{{- $sentinel := include "name" (list . "redis-sentinel") }}
{{- $proxy := include "name" (list . "redis-twemproxy") }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "name" (list . "redis-scripts") }}
data:
  {{- (.Files.Glob "scripts/*").AsConfig | nindent 2 }}
---
{{ include "head" (list . "ComponentDefinition" "redis-0") }}
spec:
  serviceVersion: {{ .Chart.AppVersion }}
  {{- include "component" (list . "redis" 6379 true) }}
  {{- include "sentinelVars" . }}
  {{- include "roles" . }}
  services:
    - {name: redis, serviceName: redis, roleSelector: primary, spec: {ports: [{name: redis, port: 6379}]}}
  lifecycleActions:
    roleProbe:
      {{ include "exec" (list . "redis" "role") }}
      periodSeconds: 1
    postProvision:
      {{ include "exec" (list . "redis" "register") }}
      preCondition: RuntimeReady
    switchover:
      {{ include "exec" (list . "redis" "switchover") }}
      timeoutSeconds: 60
    memberLeave:
      {{ include "exec" (list . "redis" "leave") }}
---
{{ include "head" (list . "ComponentDefinition" "redis-sentinel") }}
spec:
  serviceVersion: {{ .Chart.AppVersion }}
  {{- include "component" (list . "redis-sentinel" 26379 true) }}
    - name: SENTINEL_PASSWORD
      valueFrom:
        credentialVarRef: {name: default, optional: false, password: Required}
  services:
    - {name: redis-sentinel, serviceName: redis-sentinel, spec: {ports: [{name: redis-sentinel, port: 26379}]}}
  lifecycleActions:
    memberLeave:
      {{ include "exec" (list . "redis-sentinel" "leave") }}
---
{{ include "head" (list . "ComponentDefinition" "redis-twemproxy") }}
spec:
  serviceVersion: 0.5.0
  {{- include "component" (list . "redis-twemproxy" 22121 false) }}
  {{- include "sentinelVars" . }}
  services:
    - {name: twemproxy, serviceName: twemproxy, spec: {ports: [{name: redis-twemproxy, port: 22121}]}}
---
{{ include "head" (list . "ComponentDefinition" "redis-cluster") }}
spec:
  serviceVersion: {{ .Chart.AppVersion }}
  {{- include "component" (list . "redis-cluster" 6379 true) }}
    - name: REDIS_PASSWORD
      valueFrom:
        credentialVarRef: {name: default, optional: false, password: Required}
    - name: CLUSTER_NAME
      valueFrom:
        clusterVarRef: {clusterName: Required}
  {{- include "roles" . }}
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
{{ include "head" (list . "ShardingDefinition" "redis-cluster") }}
spec:
  template:
    compDef: {{ include "name" (list . "redis-cluster") }}
  shardsLimit: {minShards: 3, maxShards: 64}
  provisionStrategy: Parallel
  updateStrategy: Parallel
  systemAccounts:
    - {name: default, shared: true}
---
{{ include "head" (list . "ClusterDefinition" "redis") }}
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
        - {name: shard, shardingDef: {{ include "name" (list . "redis-cluster") }}}
