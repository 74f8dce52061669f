package mysql

import (
	"context"
	"database/sql"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

const pageBytes = 2 << 20

func (c *conn) Has(ctx context.Context, key string) (found bool, err error) {
	err = c.sql.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+c.entries+" WHERE `key` = ?)", key).Scan(&found)
	if noTable(err) {
		return false, nil
	}
	return found, err
}

func (c *conn) Scan(ctx context.Context, keys history.Keys, from uint64, each func(history.Entry)) error {
	size := max(1, pageBytes/(len(keys.Key(0))+keys.ValueSize))
	return driver.ScanRanges(keys, from, func(start, end string) error {
		for {
			count, last, err := c.page(ctx, start, end, size, each)
			if noTable(err) {
				return nil
			} else if err != nil || count < size {
				return err
			}
			start = last + "\x00"
		}
	})
}

func (c *conn) page(ctx context.Context, start, end string, size int, each func(history.Entry)) (count int, last string, err error) {
	ctx, cancel := context.WithTimeout(ctx, driver.PageTimeout)
	defer cancel()
	query := "SELECT `key`, value FROM " + c.entries + " WHERE `key` >= ? AND `key` < ? ORDER BY `key` LIMIT ?"
	err = c.each(ctx, query, func(_ []string, cells []sql.NullString) {
		each(history.Entry{Key: cells[0].String, Value: cells[1].String})
		count, last = count+1, cells[0].String
	}, []byte(start), []byte(end), size)
	return count, last, err
}
