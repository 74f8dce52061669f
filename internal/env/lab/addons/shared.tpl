{{/*
What all of the lab's charts share. Most templates take a list: the root, a stem, and more.
No name has a number after the engine's, or the official addons' templates would claim it.
*/}}

{{/* The name of an object that serves every version of the chart. */}}
{{- define "family" }}{{ index . 1 }}-lab-{{ (index . 0).Values.timers }}{{ end }}

{{/* The name of an object that belongs to one version of the chart. */}}
{{- define "name" }}{{ include "family" . }}-{{ (index . 0).Chart.Version }}{{ end }}

{{/* The start of an object that serves every version. Takes its API version and kind too. */}}
{{- define "head" }}
apiVersion: {{ index . 2 }}
kind: {{ index . 3 }}
metadata:
  name: {{ include "family" . }}
  annotations:
    kubeblocks.io/crd-api-version: apps.kubeblocks.io/v1
{{- end }}

{{/* The like for an object of one version, which an upgrade leaves to the clusters that use it. */}}
{{- define "kept" }}
apiVersion: {{ index . 2 }}
kind: {{ index . 3 }}
metadata:
  name: {{ include "name" . }}
  labels:
    # The prefix keeps what is known of the official addon from applying to this one.
    helm.sh/chart: lab-{{ (index . 0).Chart.Name }}-{{ (index . 0).Chart.Version }}
  annotations:
    kubeblocks.io/crd-api-version: apps.kubeblocks.io/v1
    helm.sh/resource-policy: keep
    apps.kubeblocks.io/skip-immutable-check: "true"
{{- end }}

{{- define "scriptsMap" }}
{{- include "kept" (list . (print .Chart.Name "-scripts") "v1" "ConfigMap") }}
data:
  {{- (.Files.Glob "scripts/*").AsConfig | nindent 2 }}
{{- end }}

{{- define "scripts" }}
  scripts:
    - name: scripts
      template: {{ include "name" (list . (print .Chart.Name "-scripts")) }}
      namespace: {{ .Release.Namespace }}
      volumeName: scripts
{{- end }}

{{/* The variables of a main container. A new version of the chart changes its pods through them. */}}
{{- define "env" }}
        env:
          - {name: ADDON_VERSION, value: "{{ .Chart.Version }}"}
          - name: POD_IP
            valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}
{{- end }}

{{/* The two versions of a database. Takes its container too. */}}
{{- define "versions" }}
{{- $values := (index . 0).Values }}
{{- include "head" (list (index . 0) (index . 1) "apps.kubeblocks.io/v1" "ComponentVersion") }}
spec:
  compatibilityRules:
    - compDefs: [{{ include "family" . }}-]
      releases: [{{ $values.older.version }}, {{ $values.version }}]
  releases:
    {{- range list $values.older $values }}
    - {name: {{ .version }}, serviceVersion: {{ .version }}, images: { {{- index $ 2 }}: "{{ .image }}"}}
    {{- end }}
{{- end }}

{{/*
Backups as one file, which a restore leaves on each volume for the start script to find. Takes a
dict: root, stem, method, role, the data volume's path, and the command that prints the file.
It may have an account, and a command to run once restored.
*/}}
{{- define "backups" }}
{{- $image := .root.Values.image }}
{{- $prelude := "set -euo pipefail; export PATH=$PATH:$DP_DATASAFED_BIN_PATH DATASAFED_BACKEND_BASE_PATH=$DP_BACKUP_BASE_PATH; " }}
{{- include "head" (list .root .stem "dataprotection.kubeblocks.io/v1alpha1" "ActionSet") }}
spec:
  backupType: Full
  backup:
    backupData:
      image: {{ $image }}
      runOnTargetPodNode: true
      syncProgress: {enabled: true, intervalSeconds: 1}
      command: [bash, -c, {{ print $prelude .dump " | datasafed push - backup; echo {} >$DP_BACKUP_INFO_FILE" | toJson }}]
  restore:
    prepareData:
      image: {{ $image }}
      command: [bash, -c, {{ print $prelude "datasafed pull backup " .path "/backup" | toJson }}]
    {{- with .afterwards }}
    postReady:
      - job: {image: "{{ $image }}", command: [bash, -c, {{ toJson . }}]}
    {{- end }}
---
{{- include "head" (list .root .stem "dataprotection.kubeblocks.io/v1alpha1" "BackupPolicyTemplate") }}
spec:
  serviceKind: {{ .root.Chart.Name }}
  compDefs: [{{ include "family" (list .root .stem) }}-]
  target: {role: {{ .role }}{{ with .account }}, account: {{ . }}{{ end }}}
  backupMethods:
    - name: {{ .method }}
      snapshotVolumes: false
      actionSetName: {{ include "family" (list .root .stem) }}
      targetVolumes:
        volumeMounts:
          - {name: data, mountPath: {{ .path }}}
{{- end }}

{{/*
Parameters, in the chart's file of that name. Takes a dict: root, file, format, the static
parameters, the stems of the definitions, and the command that applies a parameter $1 as $2.
*/}}
{{- define "parameters" }}
{{- $stem := print .root.Chart.Name "-config" }}
{{- include "kept" (list .root $stem "v1" "ConfigMap") }}
data:
  {{- (.root.Files.Glob .file).AsConfig | nindent 2 }}
---
{{- include "head" (list .root $stem "parameters.kubeblocks.io/v1alpha1" "ParametersDefinition") }}
spec:
  fileName: {{ .file }}
  staticParameters: {{ toJson .static }}
  reloadAction:
    shellTrigger:
      sync: true
      command: [bash, -c, {{ toJson .apply }}, apply]
      toolsSetup:
        mountPoint: /kb_tools
        toolConfigs:
          - {name: tools, asContainerImage: true, image: "{{ .root.Values.image }}"}
{{- range .stems }}
---
{{- include "kept" (list $.root . "parameters.kubeblocks.io/v1alpha1" "ParamConfigRenderer") }}
spec:
  componentDef: {{ include "name" (list $.root .) }}
  parametersDefs: [{{ include "family" (list $.root $stem) }}]
  configs:
    - {name: {{ $.file }}, fileFormatConfig: {format: {{ $.format }}}}
{{- end }}
{{- end }}

{{/* A definition's use of those parameters. Takes the root and the name of the entry. */}}
{{- define "configs" }}
  {{- $root := index . 0 }}
  configs:
    - name: {{ index . 1 }}
      template: {{ include "name" (list $root (print $root.Chart.Name "-config")) }}
      namespace: {{ $root.Release.Namespace }}
      volumeName: config
      defaultMode: 0444
      externalManaged: true
{{- end }}
