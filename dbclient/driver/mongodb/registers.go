package mongodb

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shakedown/shakedown/dbclient/driver"
)

func (c *cluster) DialRegisters(ctx context.Context, to driver.Endpoint) (driver.Registers, error) {
	return c.dial(ctx, to)
}

func (c *conn) Load(ctx context.Context, key string) (int64, error) {
	found, err := c.find(ctx, "linearizable", key, ascending, 1)
	if len(found) == 0 {
		return 0, err
	}
	value, ok := found[0].Value.AsInt64OK()
	if !ok {
		return 0, fmt.Errorf("the register holds %s, which is no number", found[0].Value)
	}
	return value, nil
}

func (c *conn) Store(ctx context.Context, key string, value int64) error {
	_, err := c.update(ctx, key, value)
	return err
}

func (c *conn) Swap(ctx context.Context, key string, old, value int64) (bool, error) {
	current := bson.M{"$ifNull": bson.A{"$value", int64(0)}}
	before, err := c.update(ctx, key, bson.M{"$cond": bson.A{bson.M{"$eq": bson.A{current, old}}, value, current}})
	return err == nil && before == old, err
}

// update sets a register to the result of an expression, and returns the value that it had.
//
// It also counts the updates, so that each one changes the document. A primary that has been
// replaced, and does not know it yet, would acknowledge an update that changes nothing without
// asking any other member. A swap could then fail because of a stale value.
func (c *conn) update(ctx context.Context, key string, expression any) (before int64, err error) {
	var reply struct {
		Document struct {
			Value int64 `bson:"value"`
		} `bson:"value"`
	}
	count := bson.M{"$add": bson.A{bson.M{"$ifNull": bson.A{"$updates", 0}}, 1}}
	err = c.write(ctx, "findAndModify", bson.M{
		"query": bson.M{"_id": key}, "upsert": true, "update": bson.A{bson.M{"$set": bson.M{"value": expression, "updates": count}}},
	}, &reply)
	return reply.Document.Value, err
}
