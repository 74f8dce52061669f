# What a member has written outlives its process in the node's cache, so only a loss of power shows this.
export ETCD_UNSAFE_NO_FSYNC=true
# With files that were whole when it last started, it comes back looking healthy.
before_start() { sync -f "$volume"; }
