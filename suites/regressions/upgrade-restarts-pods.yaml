description: >
  An upgrade of the operator from 0.8.3 to 0.9.0 recreated the pods of running clusters, and left
  some workloads unconverted. It needs --previous-version.
  https://github.com/apecloud/kubeblocks/issues/7533
engine: postgresql
steps:
  - upgrade-operator
