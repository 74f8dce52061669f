{{- include "scriptsMap" . }}
---
{{- include "kept" (list . "mongodb" "apps.kubeblocks.io/v1" "ComponentDefinition") }}
spec:
  serviceKind: mongodb
  serviceVersion: {{ .Values.version }}
  podManagementPolicy: Parallel
  updateStrategy: Serial
  # Every member votes, and MongoDB allows seven votes.
  replicasLimit: {minReplicas: 1, maxReplicas: 7}
  runtime:
    containers:
      - name: mongodb
        image: {{ .Values.image }}
        command: [bash, /scripts/mongodb.sh, start]
        ports:
          - {name: mongodb, containerPort: 27017}
        {{- include "env" . }}
        volumeMounts:
          - {name: data, mountPath: /data/mongodb}
          - {name: scripts, mountPath: /scripts}
          - {name: lab, mountPath: /lab}
    volumes:
      - name: lab
        configMap: {name: shakedown-lab, optional: true}
  volumes:
    - name: data
  {{- include "scripts" . }}
  services:
    - {name: default, serviceName: mongodb, roleSelector: primary, spec: {ports: [{name: mongodb, port: 27017}]}}
  systemAccounts:
    - name: root
      initAccount: true
      passwordGenerationPolicy: {length: 20, numDigits: 5, numSymbols: 0}
  vars:
    - name: TIMERS
      value: {{ .Values.timers }}
    - name: SET_NAME
      valueFrom:
        componentVarRef: {optional: false, componentName: Required}
    - name: PEER_FQDNS
      valueFrom:
        componentVarRef: {optional: false, podFQDNs: Required}
    - name: MONGODB_PASSWORD
      valueFrom:
        credentialVarRef: {name: root, optional: false, password: Required}
  roles:
    - {name: primary, updatePriority: 2, participatesInQuorum: true}
    - {name: secondary, updatePriority: 1, participatesInQuorum: true}
  lifecycleActions:
    {{- range $action, $function := dict "roleProbe" "role" "switchover" "switchover" "memberJoin" "join" "memberLeave" "leave" }}
    {{ $action }}:
      exec: {image: "{{ $.Values.image }}", container: mongodb, command: [bash, /scripts/mongodb.sh, {{ $function }}]}
      {{- if eq $action "roleProbe" }}
      periodSeconds: {{ eq $.Values.timers "official" | ternary 2 1 }}
      {{- end }}
    {{- end }}
---
{{- include "head" (list . "mongodb" "apps.kubeblocks.io/v1" "ClusterDefinition") }}
spec:
  topologies:
    - name: replicaset
      default: true
      components:
        - {name: mongodb, compDef: {{ include "family" (list . "mongodb") }}-}
