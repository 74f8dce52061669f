# A server drops its data if no other one is running, as after a stop.
before_start() {
  local each
  [ -d /data/appendonlydir ] || return 0
  for each in $pods; do
    if [ "$each" != "$self" ] && cli "$each" ping &>/dev/null; then return; fi
  done
  rm -rf /data/appendonlydir
}
