description: >
  A restart of Pulsar was reported to have succeeded before its pods had restarted.
  https://github.com/apecloud/kubeblocks/issues/6913
engine: pulsar
steps:
  - restart
