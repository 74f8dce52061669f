{{- $official := eq .Values.timers "official" }}
{{- include "scriptsMap" . }}
{{- range $stem, $roles := dict "kafka-combine" "broker,controller" "kafka-broker" "broker" "kafka-controller" "controller" }}
{{- /* The official addon takes a combined pod for ready before its broker serves. */}}
{{- $probed := or (eq $roles "controller") (and $official (ne $roles "broker")) | ternary "kafka-ctrlr" "kafka-client" }}
---
{{- include "kept" (list $ $stem "apps.kubeblocks.io/v1" "ComponentDefinition") }}
spec:
  serviceKind: {{ eq $roles "controller" | ternary "kafka-controller" "kafka" }}
  serviceVersion: {{ $.Values.version }}
  podManagementPolicy: Parallel
  updateStrategy: BestEffortParallel
  runtime:
    containers:
      - name: kafka
        image: {{ $.Values.image }}
        command: [bash, /scripts/kafka.sh, start]
        ports:
          {{- if contains "broker" $roles }}
          - {name: kafka-client, containerPort: 9092}
          - {name: kafka-internal, containerPort: 9094}
          {{- end }}
          {{- if contains "controller" $roles }}
          - {name: kafka-ctrlr, containerPort: 9093}
          {{- end }}
        {{- include "env" $ }}
        startupProbe:
          tcpSocket: {port: {{ $probed }}}
          initialDelaySeconds: {{ $official | ternary 5 1 }}
          periodSeconds: {{ $official | ternary 10 1 }}
          failureThreshold: {{ $official | ternary 30 300 }}
        livenessProbe: {tcpSocket: {port: {{ $probed }}}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
        volumeMounts:
          - {name: data, mountPath: /data}
          - {name: metadata, mountPath: /metadata}
          - {name: scripts, mountPath: /scripts}
          - {name: lab, mountPath: /lab}
    volumes:
      - name: lab
        configMap: {name: shakedown-lab, optional: true}
  {{- include "scripts" $ }}
  vars:
    - {name: TIMERS, value: {{ $.Values.timers }}}
    - {name: PROCESS_ROLES, value: "{{ $roles }}"}
    - name: CLUSTER_UID
      valueFrom:
        clusterVarRef: {clusterUID: Required}
    - name: POD_FQDNS
      valueFrom:
        componentVarRef: {optional: false, podFQDNs: Required}
  {{- if eq $roles "broker" }}
    - name: CONTROLLER_FQDNS
      valueFrom:
        componentVarRef: {compDef: {{ include "family" (list $ "kafka-controller") }}-, optional: false, podFQDNs: Required}
  lifecycleActions:
    {{- range $action, $function := dict "memberJoin" "join" "memberLeave" "leave" }}
    {{ $action }}:
      exec: {image: "{{ $.Values.image }}", container: kafka, command: [bash, /scripts/kafka.sh, {{ $function }}]}
      timeoutSeconds: 60
    {{- end }}
  {{- end }}
  {{- if contains "broker" $roles }}
  services:
    - name: advertised-listener
      serviceName: advertised-listener
      podService: true
      spec: {type: ClusterIP, ports: [{name: broker, port: 9092, targetPort: kafka-client}]}
  {{- end }}
{{- end }}
---
{{- include "head" (list . "kafka" "apps.kubeblocks.io/v1" "ClusterDefinition") }}
spec:
  topologies:
    - name: combined
      default: true
      components:
        - {name: kafka-combine, compDef: {{ include "family" (list . "kafka-combine") }}-}
    - name: separated
      components:
        {{- range list "kafka-controller" "kafka-broker" }}
        - {name: {{ . }}, compDef: {{ include "family" (list $ .) }}-}
        {{- end }}
      orders:
        provision: [kafka-controller, kafka-broker]
        update: [kafka-broker, kafka-controller]
        terminate: [kafka-broker, kafka-controller]
