// Package kafka is the driver for Apache Kafka.
//
// It sends franz-go's requests over a connection of its own. That library's client would
// reconnect, refresh its metadata and choose brokers in the background, which hides outages.
package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shakedown/shakedown/dbclient/driver"
)

// These versions of the requests work from Kafka 2.4 to Kafka 4.
const (
	produceVersion      = 8
	fetchVersion        = 11
	listOffsetsVersion  = 4
	metadataVersion     = 8
	createTopicsVersion = 4

	// maxReply keeps a server that speaks another protocol from claiming much memory.
	maxReply = 64 << 20
)

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("shakedown"))

type cluster struct {
	// pods maps broker ids to pods. Kafka gives no address for a broker that is down.
	pods    sync.Map
	leaders leaders
	// controller is the latest answer to who the active controller is, and askedAt the time of the latest question.
	controller atomic.Pointer[controller]
	askedAt    atomic.Int64
}

// New returns a driver for one cluster.
func New() driver.Driver { return &cluster{} }

// conn is a connection to one broker.
type conn struct {
	driver.NoKeys
	cluster *cluster
	to      driver.Endpoint
	socket  net.Conn
	serial  int32
	buffer  []byte
}

func (c *cluster) Dial(ctx context.Context, to driver.Endpoint) (driver.Conn, error) {
	return c.dial(ctx, to)
}

// dial makes a first request, since a broker accepts connections well before it serves them.
func (c *cluster) dial(ctx context.Context, to driver.Endpoint) (*conn, error) {
	if to.User+to.Password != "" {
		return nil, errors.New("the kafka driver cannot log in with SASL; use a listener without it")
	}
	socket, err := to.Dial(ctx)
	if err != nil {
		return nil, err
	}
	conn := &conn{cluster: c, to: to, socket: socket}
	if err := conn.Ping(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c *conn) Close() { _ = c.socket.Close() }

func (c *conn) Ping(ctx context.Context) error {
	reply, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, c)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(reply.ErrorCode)
}

// Request implements kmsg.Requestor. It sends the request once, in the version that it has.
func (c *conn) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	defer context.AfterFunc(ctx, func() { _ = c.socket.SetDeadline(time.Now()) })()
	c.serial++
	c.buffer = formatter.AppendRequest(c.buffer[:0], request, c.serial)
	if _, err := c.socket.Write(c.buffer); err != nil {
		return nil, err
	}
	var head [8]byte
	if _, err := io.ReadFull(c.socket, head[:]); err != nil {
		return nil, fmt.Errorf("the broker did not reply: %w", err)
	}
	size := binary.BigEndian.Uint32(head[:])
	if size < 4 || size > maxReply || int32(binary.BigEndian.Uint32(head[4:])) != c.serial {
		return nil, errors.New("the reply is not Kafka's; the port may be another server's, or need TLS")
	}
	body := kbin.Reader{Src: make([]byte, size-4)}
	if _, err := io.ReadFull(c.socket, body.Src); err != nil {
		return nil, fmt.Errorf("the broker's reply was cut off: %w", err)
	}
	reply := request.ResponseKind()
	if reply.IsFlexible() {
		kmsg.SkipTags(&body)
	}
	return reply, reply.ReadFrom(body.Src)
}

// errIncomplete is for a reply that does not have the one topic and partition that were asked for.
var errIncomplete = errors.New("the broker's reply leaves out the partition")
