// Package kindconfig holds the kind cluster files that are built into the binary.
package kindconfig

import "embed"

// Files holds one NAME.yaml for each value of --kind-config.
//
//go:embed *.yaml
var Files embed.FS
