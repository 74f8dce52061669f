# Runs one of Pulsar's servers, a probe or an action: zookeeper | bookies | broker | prepared | leave
set -euo pipefail
source /scripts/java.sh pulsar
trap 'exit 0' TERM

# These are in milliseconds, but for the last.
session=30000 connect_timeout=10000 bookie_timeout=30
if [ "$TIMERS" = short ]; then session=10000 connect_timeout=2000 bookie_timeout=5; fi

# Writes /tmp/$1.conf: the image's settings, and the lines on standard input.
configure() { cat "/opt/pulsar/$1.conf" - >"/tmp/$1.conf"; }

# Sends the four-letter command $2 to the ZooKeeper at $1.
ask() { timeout 2 bash -c 'exec 3<>"/dev/tcp/$0/2181" && printf "$1" >&3 && cat <&3' "$1" "$2" 2>/dev/null; }

# Sends METHOD HOST:PORT PATH [BODY], and prints the body of the reply if that is a success.
http() {
  local body=${4-} reply
  reply=$(exec 3<>"/dev/tcp/${2/://}" &&
    printf '%s %s HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: %s\r\n\r\n%s' "$1" "$3" ${#body} "$body" >&3 && cat <&3) || return
  [[ $reply == HTTP/1.?\ 2* ]] || { echo "$1 $3: $reply" >&2 && return 1; }
  sed '1,/^\r*$/d' <<<"$reply"
}

# Waits until ZooKeeper serves and has no node $1 of an earlier process, since a server would
# exit. ZooKeeper's Service leads only to pods that are prepared.
await_zookeeper() {
  local nodes
  echo "waiting for ZooKeeper at $ZOOKEEPER"
  until nodes=$(ask "$ZOOKEEPER" dump) && [[ $nodes == *Ephemerals* && $nodes != *"$1"* ]]; do sleep 0.5; done
}

# Writes the cluster's metadata, with the namespace public/default. The tool keeps what exists.
prepare() {
  until [ -e /data/prepared ]; do
    if [[ $(ask "$self" srvr) == *Mode:* ]] &&
      "${java[@]}" -Xmx128m org.apache.pulsar.PulsarClusterMetadataSetup --cluster shakedown --initial-num-stream-storage-containers 0 \
        --metadata-store "zk:$self:2181" --configuration-metadata-store "zk:$self:2181" \
        --web-service-url "http://${HOSTNAME%-zookeeper-*}-broker-headless:8080"; then
      touch /data/prepared
    fi
    sleep 0.2
  done
}

prepared() { [ -e /data/prepared ] && [[ $(ask "$self" srvr) == *Mode:* ]]; }

zookeeper() {
  local pod name
  mkdir -p /data/zookeeper
  echo $((${HOSTNAME##*-} + 1)) >/data/zookeeper/myid
  {
    printf '%s\n' clientPort=2181 dataDir=/data/zookeeper "maxSessionTimeout=$session" quorumListenOnAllIPs=true
    for pod in $pods; do
      name=${pod%%.*}
      if [ "$pods" != "$self" ]; then echo "server.$((${name##*-} + 1))=$pod:2888:3888"; fi
    done
  } | configure zookeeper
  prepare &
  serve -Xms64m -Xmx128m org.apache.zookeeper.server.quorum.QuorumPeerMain /tmp/zookeeper.conf
}

# A bookie's id is its pod's name and port. When its session has expired, it waits zkTimeout for
# its old node to go, and then exits. So that must be longer than the session that ZooKeeper grants.
configure_bookie() {
  configure bookie <<END
metadataServiceUri=zk+hierarchical://$ZOOKEEPER:2181/ledgers
zkTimeout=$((session + 5000))
advertisedAddress=$self
bookiePort=3181
httpServerPort=8000
journalDirectories=/journal/data
ledgerDirectories=/ledgers/data
END
}

# Copies this bookie's share of every ledger to the others, and removes its cookie, which is
# ZooKeeper's record of its volumes.
evacuate() {
  "${java[@]}" -Xmx128m org.apache.bookkeeper.bookie.BookieShell -conf /tmp/bookie.conf recover --force --deleteCookie "$self:3181"
}

has_cookies() { [ -s /journal/data/current/VERSION ] && [ -s /ledgers/data/current/VERSION ]; }

bookies() {
  local bookie=(-Xms96m -Xmx192m org.apache.bookkeeper.server.Main --conf /tmp/bookie.conf)
  configure_bookie
  await_zookeeper "/$self:3181"
  if ! has_cookies; then
    rm -rf /journal/data /ledgers/data
    serve "${bookie[@]}" || true
    # A bookie that has lost a volume refuses to start, until no ledger counts on it.
    if has_cookies; then return 1; fi
    trap 'exit 0' TERM
    until evacuate; do sleep 1; done &
    wait $!
  fi
  serve "${bookie[@]}"
}

read_only() { http PUT "$1:8000" /api/v1/bookie/state/readonly "{\"readOnly\": $2}"; }

# This runs in the pod that leaves. A read-only bookie gets no new ledgers.
leave() {
  configure_bookie
  read_only "$self" true
  evacuate || { read_only "$self" false && echo "the other bookies cannot take the ledgers of $HOSTNAME" >&2 && return 1; }
  # If the volumes are kept and the pod returns, it starts as a new bookie.
  rm -f /journal/data/current/VERSION
}

broker() {
  configure broker <<END
metadataStoreUrl=zk:$ZOOKEEPER:2181
metadataStoreSessionTimeoutMillis=$session
advertisedAddress=$self
brokerServicePort=6650
webServicePort=8080
bookkeeperClientTimeoutInSeconds=$bookie_timeout
bookkeeper_connectTimeoutMillis=$connect_timeout
END
  await_zookeeper "/loadbalance/brokers/$self:8080"
  serve -Xms192m -Xmx256m org.apache.pulsar.PulsarBrokerStarter --broker-conf /tmp/broker.conf
}

# A planted defect replaces some of the functions above.
if [ -e /lab/defect.sh ]; then source /lab/defect.sh; fi
"$@"
