{{/* What every component has. Takes the root, its container, its port and whether it has a volume. */}}
{{- define "component" }}
  {{- $root := index . 0 }}
  {{- $container := index . 1 }}
  serviceKind: {{ $container }}
  podManagementPolicy: Parallel
  updateStrategy: Serial
  runtime:
    containers:
      - name: {{ $container }}
        image: {{ $root.Values.image }}
        command: [bash, /scripts/main.sh, {{ $container }}, start]
        ports:
          - {name: {{ $container }}, containerPort: {{ index . 2 }}}
        {{- include "env" $root }}
        startupProbe: {tcpSocket: {port: {{ index . 2 }}}, periodSeconds: 1, failureThreshold: 3600}
        volumeMounts:
          - {name: scripts, mountPath: /scripts}
          - {name: lab, mountPath: /lab}
          {{- if index . 3 }}
          - {name: data, mountPath: /data}
          {{- end }}
          {{- if eq (index . 2) 6379 }}
          - {name: config, mountPath: /etc/conf}
          {{- end }}
    volumes:
      - name: lab
        configMap: {name: shakedown-lab, optional: true}
  {{- if index . 3 }}
  volumes:
    - name: data
  logConfigs:
    - {name: running, filePathPattern: /data/running.log}
  systemAccounts:
    - name: default
      initAccount: true
      passwordGenerationPolicy: {length: 20, numDigits: 5, numSymbols: 0}
  {{- end }}
  {{- include "scripts" $root }}
  vars:
    - name: TIMERS
      value: {{ $root.Values.timers }}
    - name: POD_FQDNS
      valueFrom:
        componentVarRef: {optional: false, podFQDNs: Required}
{{- end }}

{{/* The variables of a component that asks the sentinels for the primary. */}}
{{- define "sentinelVars" }}
    {{- $redis := include "family" (list . .Chart.Name) }}
    {{- $sentinel := include "family" (list . (print .Chart.Name "-sentinel")) }}
    - name: MASTER_NAME
      valueFrom:
        componentVarRef: {compDef: {{ $redis }}, optional: false, componentName: Required}
    - name: REDIS_PASSWORD
      valueFrom:
        credentialVarRef: {compDef: {{ $redis }}, name: default, optional: false, password: Required}
    - name: SENTINEL_FQDNS
      valueFrom:
        componentVarRef: {compDef: {{ $sentinel }}, optional: true, podFQDNs: Required}
    - name: SENTINEL_PASSWORD
      valueFrom:
        credentialVarRef: {compDef: {{ $sentinel }}, name: default, optional: true, password: Required}
{{- end }}

{{/* An action. Takes the root, the container, the function to call and, optionally, the pods to run on. */}}
{{- define "exec" -}}
exec: { {{- range slice . 3 }}targetPodSelector: {{ . }}, {{ end }}image: "{{ (index . 0).Values.image }}", container: {{ index . 1 }}, command: [bash, /scripts/main.sh, {{ index . 1 }}, {{ index . 2 }}]}
{{- end }}

{{- define "roles" }}
  roles:
    - {name: primary, updatePriority: 2}
    - {name: secondary, updatePriority: 1}
{{- end }}
