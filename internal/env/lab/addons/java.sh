# What the scripts of the addons in Java share. Its argument is the server's folder under /opt.
pods=${POD_FQDNS//,/ }
domain=${POD_FQDNS%%,*}
domain=${domain#*.}
self=$HOSTNAME.$domain

java=(/opt/java/bin/java "@/opt/$1/java.args")
# This is how many seconds a shutdown may take. The pod's grace period is 30.
patience=25
if [ "$TIMERS" = short ]; then
  java+=("-Djava.security.properties=/opt/$1/short-dns.security")
  patience=10
fi

before_stop() { :; }

stop() {
  trap '' TERM
  before_stop
  kill "$server"
  local deadline=$((SECONDS + patience))
  while [ -d "/proc/$server" ] && [ $SECONDS -le $deadline ]; do sleep 0.1; done
  if [ -d "/proc/$server" ]; then echo "the controlled shutdown did not end within $patience seconds"; fi
  exit 0
}

# Runs Java with the given arguments, until it ends or the pod is told to stop.
serve() {
  "${java[@]}" "$@" &
  server=$!
  trap stop TERM
  wait $server
}
