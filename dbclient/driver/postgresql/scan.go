package postgresql

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

const (
	pageBytes = 2 << 20
	// maxConflicts is how often a standby may cancel a read in order to replay its log.
	maxConflicts = 5
)

func (c *conn) Has(ctx context.Context, key string) (found bool, err error) {
	err = c.pg.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+c.entries+" WHERE key = $1)", key).Scan(&found)
	if code := state(err); code == undefinedTable || code == serializationFailure {
		return false, nil
	}
	return found, err
}

func (c *conn) Scan(ctx context.Context, keys history.Keys, from uint64, each func(history.Entry)) error {
	size := max(16, pageBytes/(len(keys.Key(0))+keys.ValueSize))
	return driver.ScanRanges(keys, from, func(start, end string) error { return c.scanRange(ctx, start, end, size, each) })
}

// scanRange starts each page at the last key of the one before, so that the two rows of a
// duplicate always share a page.
func (c *conn) scanRange(ctx context.Context, start, end string, size int, each func(history.Entry)) error {
	for conflicts := 0; ; {
		rows, last, err := c.page(ctx, start, end, size, each)
		switch {
		case state(err) == undefinedTable:
			return nil
		case state(err) == serializationFailure && conflicts < maxConflicts:
			conflicts++
		case err != nil || rows < size:
			return err
		case last == start:
			start += "\x01" // One key fills the page, and text cannot hold a zero byte.
		default:
			start = last
		}
	}
}

func (c *conn) page(ctx context.Context, start, end string, size int, each func(history.Entry)) (count int, last string, err error) {
	ctx, cancel := context.WithTimeout(ctx, driver.PageTimeout)
	defer cancel()
	// ForEachRow reports the error of Query too.
	rows, _ := c.pg.Query(ctx, "SELECT key, value FROM "+c.entries+" WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3", start, end, size)
	var entry history.Entry
	_, err = pgx.ForEachRow(rows, []any{&entry.Key, &entry.Value}, func() error {
		entry.Duplicate = entry.Key == last
		each(entry)
		count, last = count+1, entry.Key
		return nil
	})
	return count, last, err
}
