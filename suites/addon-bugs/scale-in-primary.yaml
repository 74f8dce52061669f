description: >
  A scale-in that removes the primary must not reset a sentinel in the middle of its failover, or
  that sentinel watches the removed pod for good. The first steps make the last pod the primary.
engine: redis
steps:
  - scale-out
  - instance-offline
  - switchover
  - instance-online
  - scale-in
