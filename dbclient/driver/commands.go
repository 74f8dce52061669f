package driver

import (
	"context"
	"io"
)

// CommandDriver is the name of the driver that runs Commands.
const CommandDriver = "command"

// Commands are shell scripts that take the place of a client library. They run inside the
// database's pods, and get their input as environment variables. docs/engines.md lists those.
type Commands struct {
	// Container is the one in which they run.
	Container string
	// Write stores one key, Read prints the keys that have a prefix, and Role prints primary or
	// replica. Version prints the server's version, and may be empty.
	Write, Read, Role, Version string
	// Refused is the exit status by which Write says that it had no effect. Zero means none.
	Refused int
	// Rate is the most writes that are made in a second.
	Rate int
}

// Exec runs a program in a pod's container, until it exits or ctx ends.
type Exec func(ctx context.Context, pod, container string, stdin io.Reader, stdout io.Writer, command ...string) error
