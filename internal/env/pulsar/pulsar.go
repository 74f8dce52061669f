// Package pulsar holds the settings that make Pulsar's servers small and quick to start. The lab
// and the test servers both begin with them, and add addresses, folders and timers.
//
// A bookie takes the first value of a setting that is given twice, and the other servers the last.
package pulsar

import "embed"

// Settings has a configuration file for each server, and Java's flags in java.args.
//
//go:embed *.conf java.args
var Settings embed.FS
