# Helps to make layer.tar, with a server and as much of Java as it needs. Its arguments are the
# server's name, a Debian system with Java, and the folder of jars. It runs in network, mount and
# process namespaces of its own, and goes to the server's folder in the layer.
set -euo pipefail
name=$1 system=$2 jars=$3 root=$PWD/root
mkdir -p "$root"/{opt/$name,etc,proc,dev,tmp,lib64,lib/x86_64-linux-gnu}
"$system/bin/busybox" ip link set lo up

for library in libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libgcc_s.so.1 libstdc++.so.6 libz.so.1; do
  cp -L "$system/usr/lib/x86_64-linux-gnu/$library" "$root/lib/x86_64-linux-gnu"
done
cp "$system/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" "$root/lib64"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"

cd "$root/opt/$name"
cp -r "$jars" libs
# By default, Java remembers a pod's old address for 30 seconds, and that it had none for 10.
printf 'networkaddress.cache.ttl=1\nnetworkaddress.cache.negative.ttl=1\n' >short-dns.security
# The jars are listed, since the archive of classes holds only for one order of them.
cat >>java.args <<END
-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -XX:+ExitOnOutOfMemoryError
-cp $(printf "/opt/$name/%s:" libs/*.jar | sed 's/:$//')
END

# This is for a trial run, which lists the classes that it loads in /tmp/*.classes.
java=(chroot "$root" /opt/java/bin/java "@/opt/$name/java.args" -Xmx256m)
mount -t proc proc "$root/proc"
# A bookie looks for the mount point of its folders.
mount -t tmpfs tmpfs "$root/tmp"
mknod "$root/dev/urandom" c 1 9
mknod "$root/dev/random" c 1 8

# Adds Java, with the given modules beside those that every server needs.
link_java() {
  mount -t proc proc "$system/proc"
  mount --bind "$root/opt" "$system/opt"
  chroot "$system" /usr/bin/jlink --output /opt/java --no-header-files --no-man-pages --compress 2 --add-modules \
    "java.desktop,java.logging,java.naming,java.security.jgss,java.security.sasl,java.sql,jdk.management,jdk.unsupported${1:+,$1}"
}

# Archives the listed classes, which shortens every start, and writes layer.tar.
pack() {
  awk '!seen[$0]++' "$root"/tmp/*.classes >"$root/tmp/all"
  "${java[@]}" -Xshare:dump -XX:SharedClassListFile=/tmp/all -XX:SharedArchiveFile="/opt/$name/classes.jsa"
  echo "-XX:SharedArchiveFile=/opt/$name/classes.jsa" >>java.args
  cd "$root/.."
  umount "$root/proc" "$root/tmp" "$system/opt"
  tar --create --file layer.tar --directory root etc lib lib64 opt
  rm -r --one-file-system root
}
