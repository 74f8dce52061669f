description: >
  A component that is stopped before its post-provision action has run never becomes Stopped.
  https://github.com/apecloud/kubeblocks/pull/9910
engine: redis
topology: standalone
steps:
  - create: {stopEarly: true}
  - start
