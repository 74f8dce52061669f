{{- $official := eq .Values.timers "official" }}
{{- $stems := dict "zookeeper" "pulsar-zookeeper" "bookies" "pulsar-bookkeeper" "broker" "pulsar-broker" }}
{{- $ports := dict "zookeeper" (dict "client" 2181) "bookies" (dict "bookie" 3181 "http" 8000) "broker" (dict "pulsar" 6650 "http" 8080) }}
{{- $claims := dict "zookeeper" (list "data") "bookies" (list "journal" "ledgers") "broker" (list) }}
{{- include "scriptsMap" . }}
{{- range $component, $stem := $stems }}
---
{{- include "kept" (list $ $stem "apps.kubeblocks.io/v1" "ComponentDefinition") }}
spec:
  serviceKind: pulsar
  serviceVersion: {{ $.Values.version }}
  podManagementPolicy: Parallel
  updateStrategy: BestEffortParallel
  runtime:
    containers:
      - name: {{ $component }}
        image: {{ $.Values.image }}
        command: [bash, /scripts/pulsar.sh, {{ $component }}]
        ports:
          {{- range $name, $port := get $ports $component }}
          - {name: {{ $name }}, containerPort: {{ $port }}}
          {{- end }}
        {{- include "env" $ }}
        startupProbe:
          {{- if eq $component "zookeeper" }}
          exec: {command: [bash, /scripts/pulsar.sh, prepared]}
          {{- else }}
          httpGet: {port: http, path: {{ eq $component "broker" | ternary "/admin/v2/brokers/ready" "/api/v1/bookie/is_ready" }}}
          {{- end }}
          {{- if $official }}
          initialDelaySeconds: {{ get (dict "zookeeper" 1 "bookies" 10 "broker" 30) $component }}
          periodSeconds: {{ get (dict "zookeeper" 1 "bookies" 30 "broker" 10) $component }}
          {{- else }}
          periodSeconds: 1
          {{- end }}
          timeoutSeconds: 5
          failureThreshold: 900
        volumeMounts:
          {{- range get $claims $component }}
          - {name: {{ . }}, mountPath: /{{ . }}}
          {{- end }}
          - {name: scripts, mountPath: /scripts}
          - {name: lab, mountPath: /lab}
    volumes:
      - name: lab
        configMap: {name: shakedown-lab, optional: true}
  {{- include "scripts" $ }}
  vars:
    - {name: TIMERS, value: {{ $.Values.timers }}}
    - name: POD_FQDNS
      valueFrom:
        componentVarRef: {optional: false, podFQDNs: Required}
  {{- if eq $component "zookeeper" }}
  services:
    - name: zookeeper
      serviceName: zookeeper
      spec: {type: ClusterIP, ports: [{name: client, port: 2181, targetPort: client}]}
  {{- else }}
    - name: ZOOKEEPER
      valueFrom:
        serviceVarRef: {compDef: {{ include "family" (list $ "pulsar-zookeeper") }}-, name: zookeeper, optional: false, host: Required}
  {{- end }}
  {{- if eq $component "bookies" }}
  lifecycleActions:
    memberLeave:
      exec: {image: "{{ $.Values.image }}", container: bookies, command: [bash, /scripts/pulsar.sh, leave]}
      timeoutSeconds: 60
  {{- end }}
{{- end }}
---
{{- include "head" (list . "pulsar" "apps.kubeblocks.io/v1" "ClusterDefinition") }}
spec:
  topologies:
    - name: pulsar-basic-cluster
      default: true
      components:
        {{- range $component, $stem := $stems }}
        - {name: {{ $component }}, compDef: {{ include "family" (list $ $stem) }}-}
        {{- end }}
      orders:
        provision: [zookeeper, "broker,bookies"]
        update: [zookeeper, "broker,bookies"]
        terminate: ["broker,bookies", zookeeper]
