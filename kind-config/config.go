// Package kindconfig holds the kind cluster files that are built into the binary.
package kindconfig

import (
	"embed"
	"io/fs"
)

//go:embed *.yaml
var files embed.FS

// Files returns one NAME.yaml for each value of --kind-config.
func Files() fs.FS { return files }
