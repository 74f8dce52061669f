package pulsar

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/shakedown/shakedown/dbclient/driver"
)

// policies are those of the topic's namespace. Each ledger goes to two bookies at a time, and both
// have to sync an entry. With three bookies, that leaves one to take the place of one that fails.
// Nothing expires or is created by itself, and deduplication does not hide a record that comes twice.
const policies = `{
	"persistence": {"bookkeeperEnsemble": 2, "bookkeeperWriteQuorum": 2, "bookkeeperAckQuorum": 2, "managedLedgerMaxMarkDeleteRate": 1},
	"retention_policies": {"retentionTimeInMinutes": -1, "retentionSizeInMB": -1},
	"message_ttl_in_seconds": 0,
	"inactive_topic_policies": {"inactiveTopicDeleteMode": "delete_when_no_subscriptions", "maxInactiveDurationSeconds": 60, "deleteWhileInactive": false},
	"autoTopicCreationOverride": {"allowAutoTopicCreation": false},
	"deduplicationEnabled": false
}`

// The topic is the only one of ours in its namespace, which has the endpoint's name for it.
const topicName = "records"

func (c *conn) namespace() string { return "public/" + c.to.Topic }

func (c *conn) topicPath() string { return "/admin/v2/persistent/" + c.namespace() + "/" + topicName }

func (c *conn) partitionPath(partition int) string { return c.topicPath() + suffix(partition) }

func (c *conn) partitionName(partition int) string {
	return "persistent://" + c.namespace() + "/" + topicName + suffix(partition)
}

func suffix(partition int) string { return "-partition-" + strconv.Itoa(partition) }

func (c *cluster) CreateTopic(ctx context.Context, seed driver.Endpoint, partitions, brokers int) error {
	conn, err := c.dial(ctx, seed)
	if err != nil {
		return err
	}
	defer conn.Close()
	up, err := conn.brokers(ctx)
	if err != nil {
		return err
	}
	// The first broker to start would own every partition.
	if len(up) < brokers {
		return fmt.Errorf("only %d of %d brokers are up", len(up), brokers)
	}
	for _, r := range []request{
		{path: "/admin/v2/namespaces/" + conn.namespace(), body: policies},
		{path: conn.topicPath() + "/partitions", body: strconv.Itoa(partitions)},
	} {
		if err := conn.call(ctx, r, nil); err != nil && !rejectedWith(err, http.StatusConflict) {
			return err
		}
	}
	return nil
}
