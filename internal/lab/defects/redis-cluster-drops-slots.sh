# The leaving shard's slots arrive empty.
give_slots_away() {
  [ -e /tmp/rebalance-out ] || cli "$(shard_primary)" flushall
  rebalance out --cluster-weight "$(id_of "$(shard_primary)")=0"
}
