{{- include "replicated" (list .) }}
---
{{- include "head" (list . "valkey" "apps.kubeblocks.io/v1" "ClusterDefinition") }}
spec:
  topologies:
    - name: replication
      default: true
      components:
        - {name: valkey, compDef: {{ include "family" (list . "valkey") }}}
        - {name: valkey-sentinel, compDef: {{ include "family" (list . "valkey-sentinel") }}}
      orders:
        provision: [valkey-sentinel, valkey]
        update: [valkey-sentinel, valkey]
