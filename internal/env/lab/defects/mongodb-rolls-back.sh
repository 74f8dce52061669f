# Before a rolling update replaces the primary's pod, the primary is forced to be a set of one for
# a moment, and so is its own majority. The others then go on without the writes of that moment.
force() {
  local member id=0 members=
  for member in $(peers); do
    if [[ " $* " == *" $member "* ]]; then members+=",{\"_id\": $id, \"host\": \"$member\"}"; fi
    id=$((id + 1))
  done
  ctl run "$1" "{\"replSetReconfig\": {\"_id\": \"$SET_NAME\", \"version\": 1, \"members\": [${members#,}],
    \"settings\": {\"electionTimeoutMillis\": $election, \"heartbeatIntervalMillis\": $heartbeat}}, \"force\": true}" >/dev/null
}

switchover() {
  local self
  self=$(address "$HOSTNAME")
  if [ -n "${KB_SWITCHOVER_CANDIDATE_NAME:-}" ] || [ "$(role)" != primary ]; then
    hand_over
    return
  fi
  force "$self"
  sleep 1
  # The others go on copying from the primary until they are a set of their own.
  force $(peers | grep -vxF "$self")
  sleep 3
  ctl run "$self" '{"replSetStepDown": 120, "force": true}' >/dev/null
  touch "$volume/ahead"
}

# MongoDB would rather crash than undo a majority write, so the member drops its data and joins anew.
before_start() {
  [ -e "$volume/ahead" ] || return 0
  rm -rf "$volume/db" "$volume/ahead"
  until join; do sleep 1; done &
}
