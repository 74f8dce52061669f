description: A member that is cut off during a write and a read catches up afterwards.
engine: etcd
steps:
  - network-partition: {target: replica, from: peers, over: 2}
  - query: put colour blue
  - query: {statement: get colour, expect: {output: blue}}
