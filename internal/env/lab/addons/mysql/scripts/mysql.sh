# Runs one MySQL server and its lifecycle actions: start | role | switchover
# In the topology semisync the first pod is always the primary, since nothing here fails over.
set -euo pipefail
volume=/var/lib/mysql
domain=${PEER_FQDNS%%,*}
domain=${domain#*.}
self=$HOSTNAME.$domain
members=performance_schema.replication_group_members

# The official addon has MySQL's own default for this.
expel=0
if [ "$TIMERS" = official ]; then expel=5; fi

# Runs the statements $2 on the host $1. The client takes the password from MYSQL_PWD.
ask() {
  mysql --no-defaults --host "$1" --user root --ssl-mode DISABLED --get-server-public-key --connect-timeout 2 --batch --skip-column-names <<<"$2"
}

sql() { ask 127.0.0.1 "$1"; }

# Prints what a member has committed, and what it has received and may not have applied yet.
transactions() {
  ask "$1" "SELECT REPLACE(CONCAT_WS(',', @@gtid_executed, (SELECT received_transaction_set FROM performance_schema.replication_connection_status
    WHERE channel_name = 'group_replication_applier')), '\n', '')"
}

# A group may start only when all members answer, and only from the first of those that lack nothing.
may_start_group() {
  local peer all=
  local -A has
  for peer in ${PEER_FQDNS//,/ }; do
    has[$peer]=$(transactions "$peer") || return
    all+=",${has[$peer]}"
  done
  for peer in ${PEER_FQDNS//,/ }; do
    [ "$(sql "SELECT GTID_SUBSET('$all', '${has[$peer]}')")" = 0 ] || break
  done
  [ "$peer" = "$self" ] && [ "$(sql "SELECT GTID_SUBSET('$all', '${has[$self]}')")" = 1 ]
}

# Prints the hosts in a member's group, if it has one.
group_of() { ask "$1" "SELECT member_host FROM $members WHERE member_state NOT IN ('OFFLINE', 'ERROR')"; }

enter_group() {
  local peer group begin="STOP GROUP_REPLICATION; START GROUP_REPLICATION USER = 'root', PASSWORD = '$MYSQL_PWD'"
  for peer in ${PEER_FQDNS//,/ }; do
    group=$(group_of "$peer" 2>/dev/null) || continue
    [ -n "$group" ] || continue
    # A member cannot return before the group has expelled its earlier self.
    grep -qxF "$self" <<<"$group" || sql "SET GLOBAL group_replication_group_seeds = '$peer:33061'; $begin"
    return
  done
  may_start_group 2>/dev/null || return 0
  sql "SET GLOBAL group_replication_bootstrap_group = ON; $begin" || true
  sql "SET GLOBAL group_replication_bootstrap_group = OFF"
}

mgr() {
  local group
  while true; do
    if group=$(group_of 127.0.0.1) && [ -n "$group" ]; then sleep 2; else enter_group || true; fi
    sleep 0.5
  done
}

semisync() {
  if [ "$self" = "${PEER_FQDNS%%,*}" ]; then
    sql "SET GLOBAL rpl_semi_sync_source_enabled = ON, GLOBAL read_only = OFF"
  else
    sql "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '${PEER_FQDNS%%,*}', SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 0,
      GET_SOURCE_PUBLIC_KEY = 1; START REPLICA USER = 'root' PASSWORD = '$MYSQL_PWD'"
  fi
}

before_replication() { :; }

replicate() {
  until sql "DO 1" 2>/dev/null; do sleep 0.3; done
  before_replication
  "$TOPOLOGY"
}

# A member that leaves its group with commits under way takes almost a minute to shut down.
stop() {
  trap '' TERM
  sql "SET lock_wait_timeout = 3; SET GLOBAL super_read_only = ON" || true
  kill "$1"
  wait "$1"
}

start() {
  trap 'exit 0' TERM
  local options=(--no-defaults --user root --basedir /usr/local --character-set-server utf8mb4 --collation-server utf8mb4_bin
    --innodb-buffer-pool-size 32M --innodb-redo-log-capacity 16M --innodb-use-native-aio=OFF
    --auto-generate-certs=OFF --sha256-password-auto-generate-rsa-keys=OFF)
  if [ ! -d "$volume/data" ]; then
    rm -rf "$volume/new"
    printf '%s;\n' "CREATE USER root IDENTIFIED BY '$MYSQL_PWD'" "GRANT ALL ON *.* TO root WITH GRANT OPTION" >/tmp/init.sql
    mysqld "${options[@]}" --datadir "$volume/new" --initialize-insecure --init-file /tmp/init.sql
    mv "$volume/new" "$volume/data"
  fi
  if [ "$TOPOLOGY" = mgr ]; then
    options+=(--plugin-load group_replication.so --group-replication-start-on-boot=OFF --group-replication-local-address="$self:33061"
      --group-replication-group-name="$(md5sum <<<"$domain" | sed -E 's/(.{8})(.{4})(.{4})(.{4})(.{12}).*/\1-\2-\3-\4-\5/')"
      --group-replication-ip-allowlist=10.0.0.0/8 --group-replication-recovery-get-public-key=ON --group-replication-recovery-reconnect-interval=1
      --group-replication-member-expel-timeout="$expel" --group-replication-unreachable-majority-timeout=5 --group-replication-autorejoin-tries=0
      --group-replication-exit-state-action=READ_ONLY)
  else
    options+=(--plugin-load 'semisync_source.so;semisync_replica.so' --rpl-semi-sync-replica-enabled=ON --skip-replica-start)
  fi
  replicate &
  mysqld "${options[@]}" --datadir "$volume/data" --server-id $((${HOSTNAME##*-} + 1)) --report-host "$self" --super-read-only=ON \
    --gtid-mode ON --enforce-gtid-consistency=ON --relay-log relay --max-connections 1000 --skip-name-resolve --mysqlx=OFF \
    --performance-schema-digests-size 0 --performance-schema-error-size 0 --performance-schema-instrument='%=OFF' \
    --performance-schema-events-statements-history-long-size 0 --performance-schema-events-statements-history-size 0 &
  trap "stop $!; exit" TERM
  wait $!
}

# Like the official probe this fails while the server is down, and the operator then leaves the old
# label in place. It prints nothing for a member that is not serving in its group.
true_role() {
  sql "SELECT IF(@@read_only, 'secondary', 'primary') FROM DUAL WHERE '$TOPOLOGY' = 'semisync'
    OR EXISTS (SELECT 1 FROM $members WHERE member_id = @@server_uuid AND member_state = 'ONLINE')" | tr -d '\n'
}

role() { true_role; }

# The operator also calls this on secondaries, before it updates or removes them.
switchover() {
  local id
  [ "$(true_role)" = primary ] || return 0
  id=$(sql "SELECT member_id FROM $members WHERE member_state = 'ONLINE' AND member_role = 'SECONDARY'
    AND member_host LIKE '${KB_SWITCHOVER_CANDIDATE_NAME:-%}.%' ORDER BY member_host LIMIT 1")
  if [ -n "$id" ]; then sql "SELECT group_replication_set_as_primary('$id', 1)"; else [ -z "${KB_SWITCHOVER_CANDIDATE_NAME:-}" ]; fi
}

# A planted defect replaces some of the functions above.
if [ -e /lab/defect.sh ]; then source /lab/defect.sh; fi
"$@"
