# A broker drops its partitions if no other one serves, as after a stop. It then waits, so that
# the others find the same.
before_start() {
  local pod
  [ "$PROCESS_ROLES" != controller ] && [ -d "$data" ] || return 0
  for pod in $pods; do
    if serving "$pod"; then return; fi
  done
  rm -rf "$data"
  sleep 10
}
