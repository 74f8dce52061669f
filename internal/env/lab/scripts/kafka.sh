# Makes layer.tar, with Kafka and as much of Java as it needs. Its arguments are a Debian system
# with Java, and the folder of jars. It runs in network, mount and process namespaces of its own.
set -euo pipefail
system=$1 jars=$2 root=$PWD/root
mkdir -p "$root"/{opt/kafka,etc,proc,dev,tmp,lib64,lib/x86_64-linux-gnu}
"$system/bin/busybox" ip link set lo up

mount -t proc proc "$system/proc"
mount --bind "$root/opt" "$system/opt"
chroot "$system" /usr/bin/jlink --output /opt/java --no-header-files --no-man-pages --compress 2 --add-modules \
  java.desktop,java.logging,java.naming,java.security.jgss,java.security.sasl,java.sql,jdk.management,jdk.unsupported
for library in libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libgcc_s.so.1 libstdc++.so.6 libz.so.1; do
  cp -L "$system/usr/lib/x86_64-linux-gnu/$library" "$root/lib/x86_64-linux-gnu"
done
cp "$system/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" "$root/lib64"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"

cd "$root/opt/kafka"
cp -r "$jars" libs
cat >log4j.properties <<END
log4j.rootLogger=WARN, err
log4j.logger.kafka.server.BrokerLifecycleManager=INFO
log4j.logger.org.apache.kafka.raft.QuorumState=INFO
log4j.appender.err=org.apache.log4j.ConsoleAppender
log4j.appender.err.target=System.err
log4j.appender.err.layout=org.apache.log4j.PatternLayout
log4j.appender.err.layout.ConversionPattern=[%d] %p %m (%c)%n
END
# By default, Java remembers a pod's old address for 30 seconds, and that it had none for 10.
printf 'networkaddress.cache.ttl=1\nnetworkaddress.cache.negative.ttl=1\n' >short-dns.security
# The jars are listed, since the archive of classes below holds only for one order of them.
cat >java.args <<END
-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -XX:+ExitOnOutOfMemoryError
-Dlog4j.configuration=file:/opt/kafka/log4j.properties
-cp $(printf '/opt/kafka/%s:' libs/*.jar | sed 's/:$//')
END

# A trial run lists the classes that a broker loads. An archive of them shortens every start.
mount -t proc proc "$root/proc"
mknod "$root/dev/urandom" c 1 9
mknod "$root/dev/random" c 1 8
java=(chroot "$root" /opt/java/bin/java @/opt/kafka/java.args -Xmx256m)
mkdir "$root/tmp/log"
printf 'version=1\nnode.id=0\ncluster.id=a-trial-run-of-a-kafkA\n' >"$root/tmp/log/meta.properties"
printf '%s\n' node.id=0 process.roles=broker,controller controller.quorum.voters=0@127.0.0.1:9093 controller.listener.names=CONTROLLER \
  listeners=PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093 log.dirs=/tmp/log log.cleaner.dedupe.buffer.size=4194304 >"$root/tmp/server.properties"
"${java[@]}" -XX:DumpLoadedClassList=/tmp/classes kafka.Kafka /tmp/server.properties &
"${java[@]}" org.apache.kafka.tools.ProducerPerformance --topic trial --num-records 10 --record-size 10 --throughput -1 \
  --producer-props bootstrap.servers=127.0.0.1:9092 acks=1 compression.type=snappy
[ -s "$root"/tmp/log/trial-0/00000000000000000000.log ]
kill $!
wait $! || [ $? = 143 ]
"${java[@]}" -Xshare:dump -XX:SharedClassListFile=/tmp/classes -XX:SharedArchiveFile=/opt/kafka/classes.jsa
echo -XX:SharedArchiveFile=/opt/kafka/classes.jsa >>java.args

cd "$root/.."
umount "$root/proc" "$system/opt"
tar --create --file layer.tar --directory root etc lib lib64 opt
rm -r --one-file-system root
