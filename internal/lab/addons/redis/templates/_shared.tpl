{{/* No name has a real major version: the official addon's ComponentVersions would claim it. */}}
{{- define "name" }}{{ index . 1 }}-lab-{{ (index . 0).Values.timers }}{{ end }}

{{/* The start of any definition. Takes the root, its kind and its stem. */}}
{{- define "head" }}
{{- $root := index . 0 -}}
apiVersion: apps.kubeblocks.io/v1
kind: {{ index . 1 }}
metadata:
  name: {{ include "name" (list $root (index . 2)) }}
  labels:
    helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version }}
  annotations:
    kubeblocks.io/crd-api-version: apps.kubeblocks.io/v1
{{- end }}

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
        env:
          - name: POD_IP
            valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}
        startupProbe: {tcpSocket: {port: {{ index . 2 }}}, periodSeconds: 1, failureThreshold: 3600}
        volumeMounts:
          - {name: scripts, mountPath: /scripts}
          - {name: lab, mountPath: /lab}
          {{- if index . 3 }}
          - {name: data, mountPath: /data}
          {{- end }}
    volumes:
      - name: lab
        configMap: {name: shakedown-lab, optional: true}
  {{- if index . 3 }}
  volumes:
    - name: data
  systemAccounts:
    - name: default
      initAccount: true
      passwordGenerationPolicy: {length: 20, numDigits: 5, numSymbols: 0}
  {{- end }}
  scripts:
    - name: scripts
      template: {{ include "name" (list $root "redis-scripts") }}
      namespace: {{ $root.Release.Namespace }}
      volumeName: scripts
  vars:
    - name: TIMERS
      value: {{ $root.Values.timers }}
    - name: POD_FQDNS
      valueFrom:
        componentVarRef: {optional: false, podFQDNs: Required}
{{- end }}

{{/* The variables of a component that asks the sentinels for the primary. */}}
{{- define "sentinelVars" }}
    {{- $redis := include "name" (list . "redis-0") }}
    {{- $sentinel := include "name" (list . "redis-sentinel") }}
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
