{{- $name := printf "postgresql-lab-%s" .Values.timers }}
{{- define "metadata" }}
  labels:
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
  annotations:
    kubeblocks.io/crd-api-version: apps.kubeblocks.io/v1
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-scripts
data:
  {{- (.Files.Glob "scripts/*").AsConfig | nindent 2 }}
---
apiVersion: apps.kubeblocks.io/v1
kind: ComponentDefinition
metadata:
  name: {{ $name }}
  {{- include "metadata" . }}
spec:
  serviceKind: postgresql
  serviceVersion: {{ .Chart.AppVersion }}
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
        env:
          - name: POD_IP
            valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}
        volumeMounts:
          - {name: data, mountPath: /home/postgres/pgdata}
          - {name: scripts, mountPath: /scripts}
          - {name: lab, mountPath: /lab}
    volumes:
      - name: lab
        configMap: {name: shakedown-lab, optional: true}
  volumes:
    - name: data
  scripts:
    - name: scripts
      template: {{ $name }}-scripts
      namespace: {{ .Release.Namespace }}
      volumeName: scripts
  services:
    - {name: postgresql, serviceName: postgresql, roleSelector: primary, spec: {ports: [{name: tcp-postgresql, port: 5432}]}}
  systemAccounts:
    - name: postgres
      initAccount: true
      passwordGenerationPolicy: {length: 20, numDigits: 5, numSymbols: 0}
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
---
apiVersion: apps.kubeblocks.io/v1
kind: ClusterDefinition
metadata:
  name: postgresql-lab-{{ .Values.timers }}
  {{- include "metadata" . }}
spec:
  topologies:
    - name: replication
      default: true
      components:
        - {name: postgresql, compDef: {{ $name }}}
