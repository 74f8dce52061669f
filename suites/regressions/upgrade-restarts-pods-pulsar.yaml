name: upgrade-restarts-pods
description: >
  An upgrade of the operator from 0.8.3 to 0.9.0 recreated the pods of running clusters. Here the
  cluster is Pulsar, with its records checked. It needs --previous-version.
  https://github.com/apecloud/kubeblocks/issues/7533
engine: pulsar
steps:
  - upgrade-operator
