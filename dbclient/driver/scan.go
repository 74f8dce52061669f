package driver

import (
	"unicode"

	"github.com/shakedown/shakedown/history"
)

// ScanRanges helps to write Conn.Scan for a store that sorts its keys by their bytes. It calls scan
// for each range of keys that must be read, from start up to but not including end.
func ScanRanges(keys history.Keys, from uint64, scan func(start, end string) error) error {
	start := keys.Prefix
	if from > 0 {
		if err := scan(start, keys.Key(0)); err != nil {
			return err
		}
		start = keys.Key(from)
	}
	return scan(start, keys.Prefix+string(unicode.MaxRune))
}
