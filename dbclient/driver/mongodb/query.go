package mongodb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	core "go.mongodb.org/mongo-driver/v2/x/mongo/driver"
)

var errStatement = errors.New(`a MongoDB statement is one command in JSON, such as {"find": "shakedown", "limit": 1} or {"replSetGetStatus": 1, "$db": "admin"}`)

// Query runs a command in Extended JSON. It returns each document of a cursor on a line, or else
// the reply on one line.
func (c *conn) Query(ctx context.Context, statement string) ([]string, error) {
	// The server takes no time limit with getMore, and the statement may have its own.
	op := core.Operation{Database: c.database, OmitMaxTimeMS: true}
	var request bson.D
	if !json.Valid([]byte(statement)) {
		return nil, errStatement
	}
	if err := bson.UnmarshalExtJSON([]byte(statement), false, &request); err != nil {
		return nil, fmt.Errorf("%w: %w", errStatement, err)
	}
	if i := slices.IndexFunc(request, func(field bson.E) bool { return field.Key == "$db" }); i >= 0 {
		op.Database, _ = request[i].Value.(string)
		request = slices.Delete(request, i, i+1)
	}
	if len(request) == 0 || op.Database == "" {
		return nil, errStatement
	}

	var documents []bson.D
	for {
		var reply struct {
			Cursor *struct {
				ID         int64    `bson:"id"`
				Namespace  string   `bson:"ns"`
				FirstBatch []bson.D `bson:"firstBatch"`
				NextBatch  []bson.D `bson:"nextBatch"`
			} `bson:"cursor"`
		}
		var raw bson.Raw
		if err := c.execute(ctx, op, request, &raw); err != nil {
			return nil, err
		}
		if err := bson.Unmarshal(raw, &reply); err != nil {
			return nil, err
		}
		if reply.Cursor == nil {
			return replyLine(raw)
		}
		documents = append(append(documents, reply.Cursor.FirstBatch...), reply.Cursor.NextBatch...)
		if reply.Cursor.ID == 0 {
			return jsonLines(documents...)
		}
		_, collection, _ := strings.Cut(reply.Cursor.Namespace, ".")
		request = command("getMore", reply.Cursor.ID, bson.M{"collection": collection})
	}
}

// clockFields come with the replies of a replica set, and would make each one differ.
var clockFields = []string{"$clusterTime", "operationTime", "opTime", "electionId"}

func replyLine(raw bson.Raw) ([]string, error) {
	var reply bson.D
	if err := bson.Unmarshal(raw, &reply); err != nil {
		return nil, err
	}
	return jsonLines(slices.DeleteFunc(reply, func(field bson.E) bool { return slices.Contains(clockFields, field.Key) }))
}

func jsonLines(documents ...bson.D) (lines []string, err error) {
	for _, document := range documents {
		line, err := bson.MarshalExtJSON(document, false, false)
		if err != nil {
			return nil, err
		}
		lines = append(lines, string(line))
	}
	return lines, nil
}
