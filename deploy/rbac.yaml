# What "shakedown run", "nightly", "doctor" and "cleanup" need on a cluster that has CloudNativePG, or KubeBlocks and its addons.
# Written by "make generate". See docs/nightly.md before you apply it.
---
apiVersion: v1
kind: Namespace
metadata:
  name: shakedown
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shakedown
  namespace: shakedown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shakedown
rules:
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - create
  - get
  - delete
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - create
  - get
  - list
  - watch
  - delete
- apiGroups:
  - ""
  resources:
  - pods/exec
  - pods/portforward
  verbs:
  - create
  - get
- apiGroups:
  - ""
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - delete
- apiGroups:
  - ""
  resources:
  - events
  - persistentvolumeclaims
  - secrets
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  - serviceaccounts
  - services
  verbs:
  - get
  - list
  - create
  - patch
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - get
  - list
  - create
  - patch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - get
  - list
  - create
  - patch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - create
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - create
  - get
  - delete
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - list
- apiGroups:
  - apps.kubeblocks.io
  resources:
  - clusterdefinitions
  - clusterversions
  - componentdefinitions
  - componentversions
  - shardingdefinitions
  verbs:
  - list
- apiGroups:
  - apps.kubeblocks.io
  resources:
  - clusters
  verbs:
  - create
  - get
  - list
  - watch
  - patch
  - update
  - delete
- apiGroups:
  - apps.kubeblocks.io
  resources:
  - servicedescriptors
  verbs:
  - create
  - patch
- apiGroups:
  - apps.kubeblocks.io
  resources:
  - components
  verbs:
  - list
  - watch
- apiGroups:
  - workloads.kubeblocks.io
  resources:
  - instancesets
  - replicatedstatemachines
  verbs:
  - list
  - watch
- apiGroups:
  - operations.kubeblocks.io
  resources:
  - opsrequests
  verbs:
  - create
  - get
  - list
  - watch
  - patch
- apiGroups:
  - apps.kubeblocks.io
  resources:
  - opsrequests
  verbs:
  - create
  - get
  - list
  - watch
  - patch
- apiGroups:
  - dataprotection.kubeblocks.io
  resources:
  - backups
  - restores
  verbs:
  - list
  - watch
- apiGroups:
  - dataprotection.kubeblocks.io
  resources:
  - backups
  verbs:
  - delete
- apiGroups:
  - dataprotection.kubeblocks.io
  resources:
  - backuppolicies
  - backuprepos
  verbs:
  - list
- apiGroups:
  - postgresql.cnpg.io
  resources:
  - clusters
  verbs:
  - create
  - get
  - list
  - watch
  - patch
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - patch
- apiGroups:
  - postgresql.cnpg.io
  resources:
  - clusters/status
  verbs:
  - get
  - patch
  - update
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shakedown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: shakedown
subjects:
- kind: ServiceAccount
  name: shakedown
  namespace: shakedown
