{{- /* With a major version in its name, the official addon's ComponentVersion would claim it. */}}
{{- $name := printf "etcd-lab-%s" .Values.timers }}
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
  labels:
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
  annotations:
    kubeblocks.io/crd-api-version: apps.kubeblocks.io/v1
spec:
  serviceKind: etcd
  serviceVersion: {{ .Chart.AppVersion }}
  podManagementPolicy: Parallel
  updateStrategy: Serial
  runtime:
    containers:
      - name: etcd
        image: {{ .Values.image }}
        command: [bash, /scripts/etcd.sh, start]
        ports:
          - {name: client, containerPort: 2379}
          - {name: peer, containerPort: 2380}
        volumeMounts:
          - {name: data, mountPath: /var/run/etcd}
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
  tls: {volumeName: tls, mountPath: /etc/pki/tls, caFile: ca.pem, certFile: cert.pem, keyFile: key.pem}
  vars:
    - name: PEER_FQDNS
      valueFrom:
        componentVarRef: {optional: false, podFQDNs: Required}
  roles:
    - {name: leader, updatePriority: 2, participatesInQuorum: true}
    - {name: follower, updatePriority: 1, participatesInQuorum: true}
  lifecycleActions:
    {{- range $action, $function := dict "roleProbe" "role" "switchover" "switchover" "memberJoin" "join" "memberLeave" "leave" }}
    {{ $action }}:
      exec:
        image: {{ $.Values.image }}
        container: etcd
        command: [bash, /scripts/etcd.sh, {{ $function }}]
      {{- if eq $action "roleProbe" }}
      periodSeconds: {{ eq $.Values.timers "official" | ternary 60 1 }}
      {{- end }}
    {{- end }}
