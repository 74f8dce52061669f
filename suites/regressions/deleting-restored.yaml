description: >
  A restored Redis cluster that was deleted while its post-ready restore was pending stayed
  Deleting for good.
  https://github.com/apecloud/kubeblocks/issues/6891
engine: redis
steps:
  - backup
  - delete-restoring: {stage: post-ready}
