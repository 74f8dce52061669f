# Runs PostgreSQL under Patroni, and its lifecycle actions: start | role | switchover | account
set -euo pipefail
root=/home/postgres/pgdata/pgroot
backup=/home/postgres/pgdata/backup

configuration() {
  local ttl=20 loop_wait=2 retry_timeout=8 ssl=off
  if [ "$TIMERS" = official ]; then ttl=30 loop_wait=10 retry_timeout=10; fi
  if [ -e /tmp/tls/key.pem ]; then ssl=on; fi
  cat <<END
scope: $CLUSTER_NAME-$COMPONENT_NAME
name: $HOSTNAME
log: {level: INFO}
restapi: {listen: "0.0.0.0:8008", connect_address: "$POD_IP:8008"}
kubernetes:
  namespace: $NAMESPACE
  scope_label: workloads.kubeblocks.io/instance
  role_label: apps.kubeblocks.postgres.patroni/role
  # With these labels, Patroni's ConfigMaps are deleted with the component.
  labels:
    app.kubernetes.io/managed-by: kubeblocks
    app.kubernetes.io/instance: $CLUSTER_NAME
    apps.kubeblocks.io/component-name: $COMPONENT_NAME
bootstrap:
  initdb: [data-checksums, {encoding: UTF8}]
  dcs:
    ttl: $ttl
    loop_wait: $loop_wait
    retry_timeout: $retry_timeout
    # Two members that are promoted from one timeline take the same id, and no rewind mends that.
    check_timeline: true
    postgresql:
      use_pg_rewind: true
      parameters: {max_wal_size: 128MB, wal_keep_size: 128MB, wal_retrieve_retry_interval: 1s, jit: "off"}
postgresql:
  listen: 0.0.0.0:5432
  connect_address: $POD_IP:5432
  bin_dir: $(dirname "$(PATH=/usr/local/bin:/usr/lib/postgresql/15/bin command -v pg_ctl)")
  custom_conf: /etc/conf/postgresql.conf
  data_dir: $root/data
  pgpass: /tmp/pgpass
  use_unix_socket: true
  basebackup: [{checkpoint: fast}]
  parameters:
    unix_socket_directories: /tmp
    ssl: "$ssl"
    ssl_cert_file: /tmp/tls/cert.pem
    ssl_key_file: /tmp/tls/key.pem
    logging_collector: "on"
    log_directory: $root/log
    log_filename: postgresql.log
    $(more_parameters)
  pg_hba:
    - local all all trust
    - local replication all trust
    - $([ $ssl = on ] && echo hostssl || echo host) all all all scram-sha-256
    - host replication all all scram-sha-256
  authentication:
    superuser: {username: postgres, password: "$POSTGRES_PASSWORD"}
    replication: {username: standby, password: "$POSTGRES_PASSWORD"}
END
}

unpack_backup() {
  install -d -o postgres -m 700 "$root/data"
  tar -xf "$backup" -C "$root/data"
}

more_parameters() { :; }
patroni=(patroni)

start() {
  install -d -o postgres -m 700 "$root" /tmp/tls
  if [ -e "$backup" ]; then unpack_backup && rm "$backup"; fi
  if [ -e /etc/pki/tls/key.pem ]; then install -o postgres -m 600 /etc/pki/tls/*.pem /tmp/tls; fi
  configuration | install -o postgres -m 600 /dev/stdin /tmp/patroni.yaml
  # As process 1, Patroni logs from a SIGCHLD handler, and hangs if it was logging already.
  exec setpriv --reuid postgres --regid postgres --init-groups tini -- "${patroni[@]}" /tmp/patroni.yaml
}

# The probe runs every second, so it starts no program. Like the official one it fails while
# Patroni is down, and the operator then leaves the old label in place.
role() {
  local reply=
  if { exec 3<>/dev/tcp/127.0.0.1/8008; } 2>/dev/null; then
    printf 'GET /primary HTTP/1.0\r\n\r\n' >&3
    read -r -t 3 -d '' reply <&3 || true
  fi
  case $reply in
    'HTTP/1.0 200'*) echo -n primary ;;
    *'"role": "replica"'*) echo -n secondary ;;
    *) echo "Patroni does not tell the role" >&2 && return 1 ;;
  esac
}

# Patroni refuses while no replica is fit, as just after one has restarted.
switchover() {
  local request="{\"leader\": \"$HOSTNAME\"${KB_SWITCHOVER_CANDIDATE_NAME:+, \"candidate\": \"$KB_SWITCHOVER_CANDIDATE_NAME\"}}"
  while [ "$(role)" = primary ] && [[ $(curl -s 127.0.0.1:8008/cluster) =~ \"(replica|sync_standby)\" ]]; do
    if curl -sS --fail-with-body -d "$request" 127.0.0.1:8008/switchover; then return; fi
    [ $SECONDS -lt 30 ] || return 1
    sleep 1
  done
}

# The operator calls this once the cluster is Running. It may call it again for the same account.
# Actions run in the operator's agent container, which cannot see the server's socket.
account() {
  PGPASSWORD=$POSTGRES_PASSWORD psql -h 127.0.0.1 -U postgres -v ON_ERROR_STOP=1 -v name="$KB_ACCOUNT_NAME" -v password="$KB_ACCOUNT_PASSWORD" <<'END'
select format('create user %I password %L', :'name', :'password') where not exists (select from pg_roles where rolname = :'name') \gexec
END
}

# A planted defect replaces some of the functions above.
if [ -e /lab/defect.sh ]; then source /lab/defect.sh; fi
"$@"
