# Makes Kafka's layer; see java.sh.
source "${BASH_SOURCE%/*}/java.sh" kafka "$@"
link_java

cat >log4j.properties <<END
log4j.rootLogger=WARN, err
log4j.logger.kafka.server.BrokerLifecycleManager=INFO
log4j.logger.org.apache.kafka.raft.QuorumState=INFO
log4j.appender.err=org.apache.log4j.ConsoleAppender
log4j.appender.err.target=System.err
log4j.appender.err.layout=org.apache.log4j.PatternLayout
log4j.appender.err.layout.ConversionPattern=[%d] %p %m (%c)%n
END
echo -Dlog4j.configuration=file:/opt/kafka/log4j.properties >>java.args

mkdir "$root/tmp/log"
printf 'version=1\nnode.id=0\ncluster.id=a-trial-run-of-a-kafkA\n' >"$root/tmp/log/meta.properties"
printf '%s\n' node.id=0 process.roles=broker,controller controller.quorum.voters=0@127.0.0.1:9093 controller.listener.names=CONTROLLER \
  listeners=PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093 log.dirs=/tmp/log log.cleaner.dedupe.buffer.size=4194304 >"$root/tmp/server.properties"
"${java[@]}" -XX:DumpLoadedClassList=/tmp/kafka.classes kafka.Kafka /tmp/server.properties &
"${java[@]}" org.apache.kafka.tools.ProducerPerformance --topic trial --num-records 10 --record-size 10 --throughput -1 \
  --producer-props bootstrap.servers=127.0.0.1:9092 acks=1 compression.type=snappy
[ -s "$root"/tmp/log/trial-0/00000000000000000000.log ]
kill $!
wait $! || [ $? = 143 ]
pack
