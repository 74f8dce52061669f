package dbclient

import (
	"slices"
	"testing"

	"github.com/shakedown/shakedown/history"
)

func TestALogSaysExactlyWhichNumbersItHasUsed(t *testing.T) {
	topic, used := newTopic(history.Keys{Prefix: "shakedown:db1:"}, 3), map[uint64]bool{}
	if topic.name != "shakedown-db1" {
		t.Errorf("the topic is named %q", topic.name)
	}
	for attempts := range uint64(6*blockSize + 5) {
		if near := attempts % (3 * blockSize); near < 5 || near > 3*blockSize-5 {
			bound, unissued := topic.issued(attempts)
			for n := range uint64(10 * blockSize) {
				said := n < bound && !slices.ContainsFunc(unissued, func(s history.Span) bool { return s[0] <= n && n < s[1] })
				if said != used[n] {
					t.Fatalf("after %d attempts, %d, %v is wrong about %d", attempts, bound, unissued, n)
				}
			}
		}
		n, _ := topic.assign(attempts)
		if used[n] {
			t.Fatalf("%d is used twice", n)
		}
		used[n] = true
	}
}
