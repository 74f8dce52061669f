{{/*
The definitions of a server and its sentinels, named after the chart. Takes the root, and the stems
of any other definitions that have the server's parameters.
*/}}
{{- define "replicated" }}
{{- $apps := "apps.kubeblocks.io/v1" }}
{{- $server := (first .).Chart.Name }}
{{- $sentinel := print $server "-sentinel" }}
{{- $stems := prepend (rest .) $server }}
{{- with first . }}
{{- include "scriptsMap" . }}
---
{{- include "versions" (list . $server $server) }}
---
{{- $cli := "REDISCLI_AUTH=$DP_DB_PASSWORD redis-cli -e -h $DP_DB_HOST" }}
{{- $dump := print $cli " --rdb /tmp/dump >&2 && cat /tmp/dump" }}
{{- include "backups" (dict "root" . "stem" $server "method" "datafile" "role" "primary" "account" "default" "path" "/data" "dump" $dump "afterwards" (print $cli " dbsize")) }}
---
{{- $apply := `REDISCLI_AUTH=$REDIS_PASSWORD redis-cli -e config set "$1" "$2"` }}
{{- include "parameters" (dict "root" . "file" "redis.conf" "format" "redis" "static" (list "databases") "stems" $stems "apply" $apply) }}
---
{{- include "kept" (list . $server $apps "ComponentDefinition") }}
spec:
  serviceVersion: {{ .Values.version }}
  {{- include "component" (list . $server 6379 true) }}
  {{- include "sentinelVars" . }}
  {{- include "roles" . }}
  {{- include "configs" (list . (print $server "-replication-config")) }}
  services:
    - {name: {{ $server }}, serviceName: {{ $server }}, roleSelector: primary, spec: {ports: [{name: {{ $server }}, port: 6379}]}}
  lifecycleActions:
    roleProbe:
      {{ include "exec" (list . $server "role") }}
      periodSeconds: 1
    postProvision:
      {{ include "exec" (list . $server "register") }}
      preCondition: RuntimeReady
    switchover:
      {{ include "exec" (list . $server "switchover") }}
      timeoutSeconds: 60
    memberLeave:
      {{ include "exec" (list . $server "leave") }}
---
{{- include "kept" (list . $sentinel $apps "ComponentDefinition") }}
spec:
  serviceVersion: {{ .Values.version }}
  {{- include "component" (list . $sentinel 26379 true) }}
    - name: SENTINEL_PASSWORD
      valueFrom:
        credentialVarRef: {name: default, optional: false, password: Required}
  services:
    - {name: {{ $sentinel }}, serviceName: {{ $sentinel }}, spec: {ports: [{name: {{ $sentinel }}, port: 26379}]}}
  lifecycleActions:
    memberLeave:
      {{ include "exec" (list . $sentinel "leave") }}
{{- end }}
{{- end }}
