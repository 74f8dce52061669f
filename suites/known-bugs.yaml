# Bugs of KubeBlocks and its official addons that are already reported. A run skips a step that
# fails only by these. docs/scenarios.md describes the fields.
#
# Every entry needs a link, a summary, its checks, and a chart or an operator version. Keep it
# narrow, because it also excuses any new bug that looks the same.

# The operator

- link: https://github.com/apecloud/kubeblocks-addons/issues/2481
  summary: A dead primary keeps its role label
  operator: ">=1.0.1 <=1.0.2"
  step: [kill-1, pod-failure, power-loss, io-fault]
  checks: wrong-role-label
  message: (is labelled (primary|leader)|leads to \S+, \S+), but the primary is

- link: https://github.com/shakedown/shakedown/blob/main/docs/operator-bugs.md#restored-volumes-left
  summary: A cluster that is deleted during its restore leaves its claims
  operator: ">=1.0.1 <=1.0.2"
  step: delete-restoring
  checks: leftovers
  message: PersistentVolumeClaim

- link: https://github.com/shakedown/shakedown/blob/main/docs/operator-bugs.md#image-renamed
  summary: The operator respells an image's name, and replaces a new pod for it
  chart: redis 1.0.2
  operator: 1.0.2
  step: create
  checks: unexpected-restart
  message: pod db\d+-redis-0 was deleted

# The etcd addon

- link: https://github.com/apecloud/kubeblocks-addons/issues/3234
  summary: The join action fails when it is repeated
  chart: etcd 1.0.2
  step: [scale-out, instance-online]
  checks: stuck
  message: Peer URLs already exists

# The Redis addon

- link: https://github.com/apecloud/kubeblocks/issues/10892
  summary: An added sentinel monitors nothing
  chart: redis 1.0.2
  step: sentinel-scale-out
  checks: diverged
  message: "reports: monitors nothing"

- link: https://github.com/shakedown/shakedown/blob/main/docs/addon-bugs.md#follows-itself
  summary: A sentinel makes the primary a replica of itself
  chart: redis 1.0.2
  checks: no-primary
  message: follows itself

- link: https://github.com/shakedown/shakedown/blob/main/docs/addon-bugs.md#register-twice
  summary: The post-provision action fails when it is repeated
  chart: redis 1.0.2
  step: create
  checks: [failed-condition, stuck]
  message: postProvision.*Failed to get master address

- link: https://github.com/shakedown/shakedown/blob/main/docs/addon-bugs.md#slots-after-success
  summary: A shard's scale-out succeeds before its slots have moved
  chart: redis 1.0.2
  step: shard-scale-out
  checks: early-success
  message: slots were still moving

- link: https://github.com/shakedown/shakedown/blob/main/docs/addon-bugs.md#uneven-slots
  summary: A shard of a new cluster takes two shares of the slots
  chart: redis 1.0.2
  step: create
  checks: no-effect
  message: ^the new shard \S+ has 273[01] slots

# The PostgreSQL addon

- link: https://github.com/shakedown/shakedown/blob/main/docs/addon-bugs.md#account-twice
  summary: The action that makes an account fails when it is repeated
  chart: postgresql 1.0.2
  step: create
  checks: failed-condition
  message: SystemAccountProvision.*already exists

- link: https://github.com/shakedown/shakedown/blob/main/docs/addon-bugs.md#pgbouncer-killed
  summary: PgBouncer ignores the signal to stop
  chart: postgresql 1.0.2
  checks: forced-kill
  message: ^container pgbouncer of [^;]*$

# The Kafka addon

- link: &brokers-start-first https://github.com/apecloud/kubeblocks/issues/9938
  summary: Brokers are started before their controller
  chart: kafka >=1.0.1 <=1.0.2
  engine: kafka
  topology: separated
  step: start
  checks: stuck
  message: "kafka-controller says: Available: the component phase is Stopped"

- link: *brokers-start-first
  summary: Brokers are started before their controller
  chart: kafka >=1.0.1 <=1.0.2
  engine: kafka
  topology: separated
  step: start
  checks: [no-primary, outage]
  message: no broker reaches|no answer from|no writes on
