description: >
  After a restart, Pulsar's bookies crashed with InvalidCookieException.
  https://github.com/apecloud/kubeblocks/issues/10720
engine: pulsar
steps:
  - restart: {component: bookies}
