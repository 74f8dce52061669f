// Package apt installs Debian packages on this machine.
package apt

import (
	"context"
	"os/exec"

	"github.com/shakedown/shakedown/internal/env/cache"
	"github.com/shakedown/shakedown/internal/env/command"
)

// Ensure installs the packages unless present reports that they are there. Installing needs root.
func Ensure(ctx context.Context, present func() bool, packages ...string) error {
	path, err := cache.Dir("apt.lock")
	if err != nil {
		return err
	}
	unlock, err := cache.Lock(ctx, path)
	if err != nil {
		return err
	}
	defer unlock()
	if present() {
		return nil
	}
	// Any unreachable source fails the update; the install says whether that mattered.
	_ = command.Run(exec.CommandContext(ctx, "apt-get", "update"))
	return command.Run(exec.CommandContext(ctx, "apt-get", append([]string{"install", "--yes", "--no-install-recommends"}, packages...)...))
}
