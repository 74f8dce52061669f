# Runs one member of a replica set, and its lifecycle actions: start | role | switchover | join | leave
set -euo pipefail
volume=/data/mongodb
keyfile=/tmp/keyfile
listen=(--bind_ip_all --port 27017)
domain=${PEER_FQDNS%%,*}
domain=${domain#*.}

# The official addon has MongoDB's own defaults for these.
election=5000 heartbeat=1000 quiesce=2000
if [ "$TIMERS" = official ]; then election=10000 heartbeat=2000 quiesce=15000; fi

# Prints the host:port of a pod. A pod finds its own name in /etc/hosts, so it never waits for DNS.
address() { echo "$1.$domain:27017"; }

peers() {
  local host
  for host in ${PEER_FQDNS//,/ }; do address "${host%%.*}"; done
}

# The members know each other by a key, which may hold fewer kinds of character than a password.
key() { sha256sum <<<"$MONGODB_PASSWORD" | cut -c -64; }

ctl() { MONGODB_KEY=$(key) mongoctl "$@"; }

set_up() {
  local settings="{\"electionTimeoutMillis\": $election, \"heartbeatIntervalMillis\": $heartbeat}"
  until ctl setup "$SET_NAME" "$settings" $(peers); do sleep 1; done
}

before_start() { :; }

start() {
  trap 'exit 0' TERM
  before_start
  mkdir -p "$volume/db"
  (umask 077 && key >"$keyfile")
  if [ "${PEER_FQDNS%%.*}" = "$HOSTNAME" ]; then set_up & fi
  exec mongod --dbpath "$volume/db" "${listen[@]}" --nounixsocket --replSet "$SET_NAME" --keyFile "$keyfile" --quiet \
    --wiredTigerCacheSizeGB 0.25 --oplogSize 256 --slowms 2000 \
    --setParameter diagnosticDataCollectionEnabled=false --setParameter shutdownTimeoutMillisForSignaledShutdown=$quiesce
}

# Like the official probe this fails while the member is down, and the operator then leaves the
# old label in place. It prints nothing while the member is copying the data or shutting down.
role() { mongoctl role "$(address "$HOSTNAME")"; }

hand_over() { ctl switchover "$(address "$HOSTNAME")" ${KB_SWITCHOVER_CANDIDATE_NAME:+"$(address "$KB_SWITCHOVER_CANDIDATE_NAME")"}; }

switchover() { hand_over; }

# The operator runs both of these in the pod that joins or leaves.
join() { ctl join "$(address "$HOSTNAME")" $(peers); }

leave() { ctl leave "$(address "$HOSTNAME")" $(peers); }

# A planted defect replaces some of the functions above.
if [ -e /lab/defect.sh ]; then source /lab/defect.sh; fi
"$@"
