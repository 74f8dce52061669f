// Shakedown is a chaos and regression test harness for databases run by KubeBlocks.
package main

import (
	"os"

	"github.com/shakedown/shakedown/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
