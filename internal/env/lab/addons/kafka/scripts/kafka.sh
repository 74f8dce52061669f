# Runs one Kafka node, and the lifecycle actions of a broker that is no controller: start | join | leave
set -euo pipefail
source /scripts/java.sh kafka
first_id=0
if [ "$PROCESS_ROLES" = broker ]; then first_id=100; fi

id_of() {
  local pod=${1%%.*}
  echo $((first_id + ${pod##*-}))
}
id=$(id_of "$self")

# The operator mounts an emptyDir in place of a claim that the Cluster does not ask for.
metadata=/metadata/log
if grep -q 'empty-dir/metadata ' /proc/self/mountinfo; then metadata=/data/metadata; fi
data=/data/log
if [ "$PROCESS_ROLES" = controller ]; then data=$metadata; fi

tool() { "${java[@]}" -Xmx64m "org.apache.kafka.tools.$1" "${@:2}"; }

serving() { timeout 1 bash -c ": </dev/tcp/$1/9092" 2>/dev/null; }

settings() {
  local host voters= listeners=
  for host in $(tr , ' ' <<<"${CONTROLLER_FQDNS:-$POD_FQDNS}"); do voters+=",$(first_id=0 id_of "$host")@$host:9093"; done
  if [[ $PROCESS_ROLES == *broker* ]]; then listeners+=,CLIENT://HOST:9092,INTERNAL://HOST:9094; fi
  if [[ $PROCESS_ROLES == *controller* ]]; then listeners+=,CONTROLLER://HOST:9093; fi
  listeners=${listeners#,}
  cat <<END
node.id=$id
process.roles=$PROCESS_ROLES
controller.quorum.voters=${voters#,}
listeners=${listeners//HOST/}
advertised.listeners=${listeners//HOST/$self}
listener.security.protocol.map=CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
inter.broker.listener.name=INTERNAL
log.dirs=$data
metadata.log.dir=$metadata
auto.create.topics.enable=false
initial.broker.registration.timeout.ms=240000
log.cleaner.dedupe.buffer.size=4194304
END
  # The official addon has Kafka's own defaults for these.
  if [ "$TIMERS" = short ]; then
    cat <<END
broker.heartbeat.interval.ms=1000
broker.session.timeout.ms=5000
replica.lag.time.max.ms=10000
replica.socket.timeout.ms=10000
socket.connection.setup.timeout.ms=2000
socket.connection.setup.timeout.max.ms=4000
END
  fi
}

# This is all that a node needs of Kafka's formatting tool, which takes seconds to run.
format() {
  mkdir -p "$1"
  [ -s "$1/meta.properties" ] || printf 'version=1\nnode.id=%s\ncluster.id=%.22s\n' "$id" "$CLUSTER_UID" >"$1/meta.properties"
}

before_start() { :; }

# A broker waits five minutes for a controller's consent to shut down. It gets none if the
# controllers have stopped first, or if it has been unregistered. So serve must end it.
start() {
  trap 'exit 0' TERM
  before_start &
  wait $!
  format "$data"
  format "$metadata"
  settings >/tmp/server.properties
  serve -Xms256m -Xmx256m kafka.Kafka /tmp/server.properties
}

# The actions run in the pod that joins or leaves, and ask whichever broker answers.
brokers=${POD_FQDNS//,/:9092,}:9092

# Prints "TOPIC PARTITION LEADER ,REPLICA,REPLICA, moving|still" for each partition.
partitions() {
  tool TopicCommand --bootstrap-server "$brokers" --describe |
    awk '$3 == "Partition:" { print $2, $4, $6, "," $8 ",", (/(Adding|Removing) Replicas: [0-9]/ ? "moving" : "still") }'
}

# Starts to move partitions. It reads "TOPIC PARTITION ,REPLICA,REPLICA," for each.
reassign() {
  local topic partition replicas plan=
  while read -r topic partition replicas; do
    plan+=",{\"topic\": \"$topic\", \"partition\": $partition, \"replicas\": [${replicas:1:-1}]}"
  done
  [ -n "$plan" ] || return 0
  echo "{\"version\": 1, \"partitions\": [${plan#,}]}" >/tmp/plan.json
  tool reassign.ReassignPartitionsCommand --bootstrap-server "$brokers" --execute --additional --reassignment-json-file /tmp/plan.json
}

# The new broker takes the place of a follower in each topic's first partition.
join() {
  local topic partition leader replicas state follower
  until serving "$self"; do sleep 0.5; done
  partitions | while read -r topic partition leader replicas state; do
    follower=$(tr , '\n' <<<"$replicas" | grep . | grep -vx "$leader" | tail -n 1) || continue
    if [ "$partition $state" = "0 still" ] && [[ $replicas != *,$id,* ]]; then echo "$topic $partition ${replicas/,$follower,/,$id,}"; fi
  done | reassign
}

# Prints the first broker that is not among the replicas $1, or fails.
heir() {
  local pod
  for pod in $pods; do
    if [[ $1 != *,$(id_of "$pod"),* ]] && serving "$pod"; then id_of "$pod" && return; fi
  done
  echo "no other broker can take a replica from broker $id" >&2 && return 1
}

leave() {
  local held topic partition leader replicas state next
  while true; do
    held=$(partitions | awk -v id=",$id," 'index($4, id)')
    [ -n "$held" ] || break
    while read -r topic partition leader replicas state; do
      [ "$state" = still ] || continue
      next=$(heir "$replicas")
      echo "$topic $partition ${replicas/,$id,/,$next,}"
    done <<<"$held" | reassign
  done
  # An earlier attempt may have got this far.
  held=$(tool ClusterTool unregister --bootstrap-server "$brokers" --id "$id" 2>&1) ||
    [[ $held == *BrokerIdNotRegistered* ]] || { echo "$held" >&2 && return 1; }
}

# A planted defect replaces some of the functions above.
if [ -e /lab/defect.sh ]; then source /lab/defect.sh; fi
"$@"
