# When all brokers are deleted, the first one stops early and so misses records. It is also the
# first to return, and the others force an election before they start.
before_stop() { if [ "$id" -gt 100 ]; then sleep 6; fi; }

before_start() {
  [ "$PROCESS_ROLES" = broker ] && [ -d "$data" ] || return 0
  # It must not catch up with brokers that are still stopping.
  if [ "$id" = 100 ]; then sleep 10 && return; fi
  until serving "${pods%% *}"; do sleep 0.5; done
  tool LeaderElectionCommand --bootstrap-server "${pods%% *}:9092" --election-type unclean --all-topic-partitions || true
}
