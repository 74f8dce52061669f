package dbclient

import (
	"testing"

	"github.com/shakedown/shakedown/history"
)

func TestAShardMayHaveItsOwnPassword(t *testing.T) {
	c, err := New(Target{
		Driver: "redis-cluster", Address: "entry:6379", Keys: history.Keys{Prefix: "k:", ValueSize: 8}, Entry: "shard",
		Access: map[string]Access{"shard": {Password: "shared"}, "shard-b": {Password: "its own"}},
	}, func(...history.Event) {})
	if err != nil {
		t.Fatal(err)
	}
	members := []Member{{Part: "shard", Group: "shard-a", Address: "192.0.2.1:6379"}, {Part: "shard", Group: "shard-b", Address: "192.0.2.2:6379"}}
	c.SetMembers(members)
	for i, want := range []string{"shared", "its own"} {
		if direct, routed := c.direct(members[i]), c.service().At(members[i].Address); direct.Password != want || routed.Password != want || routed.Address != members[i].Address {
			t.Errorf("%s is reached with %q, and by redirection with %q", members[i].Group, direct.Password, routed.Password)
		}
	}
}
