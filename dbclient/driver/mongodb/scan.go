package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

const (
	pageBytes = 2 << 20
	// These are the orders of a sort.
	ascending, descending = 1, -1
)

type document struct {
	Key string `bson:"_id"`
	// Value is a string for a key and a number for a register, unless something has damaged it.
	Value bson.RawValue `bson:"value"`
}

// find returns the first documents whose keys match, and leaves no cursor open. At the
// read concern "local" a member answers from its own copy, whatever its role.
func (c *conn) find(ctx context.Context, concern string, key any, order, limit int) ([]document, error) {
	var reply struct {
		Cursor struct {
			FirstBatch []document `bson:"firstBatch"`
		} `bson:"cursor"`
	}
	err := c.run(ctx, c.database, command("find", c.collection, bson.M{
		"filter": bson.M{"_id": key}, "sort": bson.M{"_id": order}, "readConcern": bson.M{"level": concern},
		"limit": limit, "batchSize": limit, "singleBatch": true,
	}), &reply)
	if err != nil {
		return nil, err
	}
	return reply.Cursor.FirstBatch, nil
}

func (c *conn) Has(ctx context.Context, key string) (bool, error) {
	found, err := c.find(ctx, "local", key, ascending, 1)
	if code(err) == notPrimaryOrSecondary {
		return false, driver.Refuse(err) // It is copying the data, or rolling back.
	}
	return len(found) > 0, err
}

func (c *conn) Scan(ctx context.Context, keys history.Keys, from uint64, each func(history.Entry)) error {
	size := max(1, pageBytes/(len(keys.Key(0))+keys.ValueSize))
	return driver.ScanRanges(keys, from, func(start, end string) error { return c.scanRange(ctx, start, end, size, each) })
}

// scanRange reads up to the last key that is there when it begins, or it would chase the writers.
// A short page does not mean the end, because the server also limits the size of a reply.
func (c *conn) scanRange(ctx context.Context, start, end string, size int, each func(history.Entry)) error {
	last, err := c.page(ctx, bson.M{"$gte": start, "$lt": end}, descending, 1)
	if len(last) == 0 {
		return err
	}
	for lower := "$gte"; ; lower = "$gt" {
		page, err := c.page(ctx, bson.M{lower: start, "$lte": last[0].Key}, ascending, size)
		if len(page) == 0 {
			return err
		}
		for _, found := range page {
			value, ok := found.Value.StringValueOK()
			if !ok {
				value = found.Value.String()
			}
			each(history.Entry{Key: found.Key, Value: value})
			start = found.Key
		}
	}
}

func (c *conn) page(ctx context.Context, keys bson.M, order, size int) ([]document, error) {
	ctx, cancel := context.WithTimeout(ctx, driver.PageTimeout)
	defer cancel()
	return c.find(ctx, "local", keys, order, size)
}
