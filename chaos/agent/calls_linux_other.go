//go:build linux && !amd64

package agent

import (
	"context"
	"fmt"

	"github.com/shakedown/shakedown/history"
)

// These faults know the registers and the instructions of one processor.
var misfile, shiftClock = needsAMD64, needsAMD64

func needsAMD64(context.Context, strike) (history.Proof, error) {
	return history.Proof{}, fmt.Errorf("%w: it needs a node with an amd64 processor", errMisses)
}
