package observer

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/test/testserver"
)

func TestReach(t *testing.T) {
	t.Parallel()
	open := testserver.FreeAddress(t)
	startObserver(t, open)
	closed := testserver.FreeAddress(t)
	problems, err := clientOf(open).Reach(t.Context(), []string{open, closed})
	if err != nil || len(problems) != 1 || !strings.Contains(problems[closed], "refused") {
		t.Errorf("the problems are %v, with error %v", problems, err)
	}
}

func TestCommandsNeverRunOutsideACluster(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	address := testserver.FreeAddress(t)
	startObserver(t, address)
	err := clientOf(address).Watch(t.Context(), Target{Driver: driver.CommandDriver, Commands: &driver.Commands{}, Rate: 1})
	if err == nil || !strings.Contains(err.Error(), "reach the API server") {
		t.Errorf("the error is %v", err)
	}
}
