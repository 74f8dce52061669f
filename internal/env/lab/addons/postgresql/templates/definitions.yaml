{{- include "scriptsMap" . }}
---
{{- include "versions" (list . "postgresql" "postgresql") }}
---
{{- $dump := "PGPASSWORD=$DP_DB_PASSWORD pg_basebackup -h $DP_DB_HOST -U $DP_DB_USER -D - -Ft -X fetch -c fast" }}
{{- include "backups" (dict "root" . "stem" "postgresql" "method" "pg-basebackup" "role" "primary" "account" "postgres" "path" "/home/postgres/pgdata" "dump" $dump) }}
---
{{- /* Patroni hands a parameter on to every member. */}}
{{- $apply := `curl -fsS -X PATCH -d "{\"postgresql\": {\"parameters\": {\"$1\": \"$2\"}}}" 127.0.0.1:8008/config` }}
{{- /* Patroni takes this one only from its own store. As in the official addon, it then restarts the server in place, unless that has restarted anyway. */}}
{{- $restart := `[ "$1" = max_connections ] || exit 0; for _ in $(seq 12); do curl -fsS -d '{"restart_pending": true}' 127.0.0.1:8008/restart && exit; sleep 1; done` }}
{{- include "parameters" (dict "root" . "file" "postgresql.conf" "format" "properties" "static" (list "shared_buffers") "stems" (list "postgresql") "apply" (print $apply " || exit; " $restart)) }}
---
{{- include "kept" (list . "postgresql" "apps.kubeblocks.io/v1" "ComponentDefinition") }}
spec:
  serviceKind: postgresql
  serviceVersion: {{ .Values.version }}
  podManagementPolicy: Parallel
  updateStrategy: Serial
  runtime:
    containers:
      - name: postgresql
        image: {{ .Values.image }}
        command: [bash, /scripts/postgresql.sh, start]
        ports:
          - {name: tcp-postgresql, containerPort: 5432}
          - {name: patroni, containerPort: 8008}
        {{- include "env" . }}
        volumeMounts:
          - {name: data, mountPath: /home/postgres/pgdata}
          - {name: scripts, mountPath: /scripts}
          - {name: config, mountPath: /etc/conf}
          - {name: lab, mountPath: /lab}
    volumes:
      - name: lab
        configMap: {name: shakedown-lab, optional: true}
  volumes:
    - name: data
  {{- include "scripts" . }}
  {{- include "configs" (list . "postgresql-configuration") }}
  services:
    - {name: postgresql, serviceName: postgresql, roleSelector: primary, spec: {ports: [{name: tcp-postgresql, port: 5432}]}}
  systemAccounts:
    - name: postgres
      initAccount: true
      passwordGenerationPolicy: {length: 20, numDigits: 5, numSymbols: 0}
    - name: monitor
      # The operator wants a statement, but the action has its own.
      statement: {create: unused}
      passwordGenerationPolicy: {length: 20, numDigits: 5, numSymbols: 0}
  logConfigs:
    - {name: running, filePathPattern: /home/postgres/pgdata/pgroot/log/postgresql*}
  tls: {volumeName: tls, mountPath: /etc/pki/tls, caFile: ca.pem, certFile: cert.pem, keyFile: key.pem}
  # Patroni keeps its state in ConfigMaps, and in annotations on the pods.
  policyRules:
    - {apiGroups: [""], resources: [configmaps], verbs: [create, get, list, patch, update, watch, delete]}
    - {apiGroups: [""], resources: [pods], verbs: [get, list, patch, update, watch]}
  vars:
    - name: TIMERS
      value: {{ .Values.timers }}
    - name: CLUSTER_NAME
      valueFrom:
        clusterVarRef: {clusterName: Required}
    - name: NAMESPACE
      valueFrom:
        clusterVarRef: {namespace: Required}
    - name: COMPONENT_NAME
      valueFrom:
        componentVarRef: {optional: false, shortName: Required}
    - name: POSTGRES_PASSWORD
      valueFrom:
        credentialVarRef: {name: postgres, optional: false, password: Required}
  roles:
    - {name: primary, updatePriority: 2}
    - {name: secondary, updatePriority: 1}
  lifecycleActions:
    roleProbe:
      exec: {image: "{{ .Values.image }}", container: postgresql, command: [bash, /scripts/postgresql.sh, role]}
      periodSeconds: 1
    switchover:
      exec: {image: "{{ .Values.image }}", container: postgresql, command: [bash, /scripts/postgresql.sh, switchover]}
      timeoutSeconds: 60
    accountProvision:
      exec: {image: "{{ .Values.image }}", container: postgresql, command: [bash, /scripts/postgresql.sh, account], targetPodSelector: Role, matchingKey: primary}
---
{{- include "head" (list . "postgresql" "apps.kubeblocks.io/v1" "ClusterDefinition") }}
spec:
  topologies:
    - name: replication
      default: true
      components:
        - {name: postgresql, compDef: {{ include "family" (list . "postgresql") }}-}
