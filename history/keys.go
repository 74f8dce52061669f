package history

import (
	"hash/fnv"
	"strconv"
	"strings"
)

const (
	numberDigits = 12
	hexDigits    = "0123456789abcdef"
)

// Keys derives the key and value of every write from its number, so that a value can be
// checked without having been stored.
type Keys struct {
	// Prefix starts every key, and is different for every cluster.
	Prefix    string `json:"prefix"`
	ValueSize int    `json:"valueSize"`
}

// Key returns the key of write n. Keys sort as their numbers do.
func (k Keys) Key(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	return k.Prefix + "000000000000"[min(len(digits), numberDigits):] + digits
}

// Number is the inverse of Key. It reports false for a key that Key never returns.
func (k Keys) Number(key string) (uint64, bool) {
	digits, ok := strings.CutPrefix(key, k.Prefix)
	if !ok || len(digits) != numberDigits {
		return 0, false
	}
	n, err := strconv.ParseUint(digits, 10, 64)
	return n, err == nil
}

// Value returns the value of write n. Stored histories depend on it: it must never change.
func (k Keys) Value(n uint64) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(k.Prefix))
	state := hash.Sum64() ^ n
	value := make([]byte, k.ValueSize)
	var bits uint64
	for i := range value {
		if i%16 == 0 {
			// One round of SplitMix64 gives sixteen hexadecimal digits.
			state += 0x9e3779b97f4a7c15
			bits = (state ^ state>>30) * 0xbf58476d1ce4e5b9
			bits = (bits ^ bits>>27) * 0x94d049bb133111eb
			bits ^= bits >> 31
		}
		value[i] = hexDigits[bits&15]
		bits >>= 4
	}
	return string(value)
}
