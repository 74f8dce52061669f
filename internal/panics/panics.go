// Package panics keeps a panic in one scenario from ending the process, and with it all others.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Catch has to be deferred. It stops a panic, and passes it to handle as an error whose first line
// is the panic's value. The stack follows.
func Catch(handle func(error)) {
	if value := recover(); value != nil {
		handle(fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
	}
}
