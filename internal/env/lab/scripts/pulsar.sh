# Makes Pulsar's layer; see java.sh.
source "${BASH_SOURCE%/*}/java.sh" pulsar "$@"
link_java java.instrument,java.net.http,java.scripting,jdk.httpserver,jdk.jfr,jdk.naming.dns,jdk.net

echo "127.0.0.1 localhost $HOSTNAME" >"$root/etc/hosts"
printf '%s\n' clientPort=2181 dataDir=/tmp/data | cat zookeeper.conf - >"$root/tmp/zookeeper.conf"
printf '%s\n' metadataServiceUri=zk+hierarchical://127.0.0.1:2181/ledgers advertisedAddress=127.0.0.1 allowLoopback=true httpServerPort=8000 \
  journalDirectories=/tmp/journal ledgerDirectories=/tmp/ledgers diskUsageThreshold=0.999 | cat bookie.conf - >"$root/tmp/bookie.conf"
printf '%s\n' metadataStoreUrl=zk:127.0.0.1:2181 advertisedAddress=127.0.0.1 brokerServicePort=6650 webServicePort=8080 \
  managedLedgerDefault{EnsembleSize,WriteQuorum,AckQuorum}=1 | cat broker.conf - >"$root/tmp/broker.conf"

trial() { exec "${java[@]}" "-XX:DumpLoadedClassList=/tmp/$1.classes" "${@:2}"; }

# Repeats a request, given as METHOD PORT PATH, until it succeeds. It fails if a server has ended.
request() {
  until (exec 3<>"/dev/tcp/127.0.0.1/$2" && printf '%s %s HTTP/1.0\r\n\r\n' "$1" "$3" >&3 && grep -q '^HTTP/1.. 20' <&3) 2>/dev/null; do
    for server in "${servers[@]}"; do kill -0 "$server"; done
    [ $SECONDS -lt 600 ]
    sleep 0.5
  done
}

trial zookeeper org.apache.zookeeper.server.quorum.QuorumPeerMain /tmp/zookeeper.conf &
servers=($!)
(trial setup org.apache.pulsar.PulsarClusterMetadataSetup --cluster shakedown --metadata-store zk:127.0.0.1:2181 \
  --configuration-metadata-store zk:127.0.0.1:2181 --web-service-url http://127.0.0.1:8080 --initial-num-stream-storage-containers 0)
trial bookie org.apache.bookkeeper.server.Main --conf /tmp/bookie.conf &
servers=($! "${servers[@]}")
trial broker org.apache.pulsar.PulsarBrokerStarter --broker-conf /tmp/broker.conf &
servers=($! "${servers[@]}")
request GET 8000 /api/v1/bookie/is_ready
request GET 8080 /admin/v2/brokers/ready
request PUT 8080 /admin/v2/persistent/public/default/trial
request GET 8080 /admin/v2/persistent/public/default/trial/internalStats
request GET 8080 /admin/v2/persistent/public/default/trial/stats
for server in "${servers[@]}"; do
  kill "$server"
  wait "$server" || true
done
rm "$root/etc/hosts"
pack
