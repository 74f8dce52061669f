{{- include "scriptsMap" . }}
{{- range $topology, $stem := dict "mgr" "mysql-mgr" "semisync" "mysql" }}
---
{{- include "kept" (list $ $stem "apps.kubeblocks.io/v1" "ComponentDefinition") }}
spec:
  serviceKind: mysql
  serviceVersion: {{ $.Values.version }}
  podManagementPolicy: Parallel
  updateStrategy: Serial
  # A group has at most nine members.
  replicasLimit: {minReplicas: 1, maxReplicas: 9}
  runtime:
    containers:
      - name: mysql
        image: {{ $.Values.image }}
        command: [bash, /scripts/mysql.sh, start]
        ports:
          - {name: mysql, containerPort: 3306}
        {{- include "env" $ }}
        volumeMounts:
          - {name: data, mountPath: /var/lib/mysql}
          - {name: scripts, mountPath: /scripts}
          - {name: lab, mountPath: /lab}
    volumes:
      - name: lab
        configMap: {name: shakedown-lab, optional: true}
  volumes:
    - name: data
  {{- include "scripts" $ }}
  services:
    - {name: default, roleSelector: primary, spec: {ports: [{name: mysql, port: 3306}]}}
  systemAccounts:
    - name: root
      initAccount: true
      passwordGenerationPolicy: {length: 20, numDigits: 5, numSymbols: 0}
  vars:
    - {name: TIMERS, value: {{ $.Values.timers }}}
    - {name: TOPOLOGY, value: {{ $topology }}}
    - name: PEER_FQDNS
      valueFrom:
        componentVarRef: {optional: false, podFQDNs: Required}
    - name: MYSQL_PWD
      valueFrom:
        credentialVarRef: {name: root, optional: false, password: Required}
  roles:
    - {name: primary, updatePriority: 2}
    - {name: secondary, updatePriority: 1}
  lifecycleActions:
    roleProbe:
      exec: {image: "{{ $.Values.image }}", container: mysql, command: [bash, /scripts/mysql.sh, role]}
      periodSeconds: 1
    {{- if eq $topology "mgr" }}
    switchover:
      exec: {image: "{{ $.Values.image }}", container: mysql, command: [bash, /scripts/mysql.sh, switchover]}
    {{- end }}
{{- end }}
---
{{- include "head" (list . "mysql" "apps.kubeblocks.io/v1" "ClusterDefinition") }}
spec:
  topologies:
    - name: semisync
      default: true
      components:
        - {name: mysql, compDef: {{ include "family" (list . "mysql") }}-}
    - name: mgr
      components:
        - {name: mysql, compDef: {{ include "family" (list . "mysql-mgr") }}-}
