package mongodb

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"go.mongodb.org/mongo-driver/v2/mongo/address"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
)

// The limits of a message in MongoDB's protocol.
const (
	headerBytes     = 16
	maxMessageBytes = 48_000_000
)

// socket carries the library's messages over one connection.
type socket struct {
	stream net.Conn
	// server is what the server said of itself in the handshake.
	server description.Server
	// sent is set once any part of a request has been written.
	sent bool
}

// within closes the connection if ctx ends first, so that a late reply is never taken for the next one.
func (s *socket) within(ctx context.Context, transfer func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = s.stream.Close() })
	err := transfer()
	if !stop() && err != nil {
		return ctx.Err()
	}
	return err
}

func (s *socket) Write(ctx context.Context, message []byte) error {
	return s.within(ctx, func() error {
		n, err := s.stream.Write(message)
		s.sent = s.sent || n > 0
		return err
	})
}

func (s *socket) Read(ctx context.Context) (message []byte, err error) {
	err = s.within(ctx, func() error {
		var length [4]byte
		if _, err := io.ReadFull(s.stream, length[:]); err != nil {
			return err
		}
		size := binary.LittleEndian.Uint32(length[:])
		if size < headerBytes || size > maxMessageBytes {
			return fmt.Errorf("the answer is not MongoDB's: it starts with %q", length)
		}
		message = make([]byte, size)
		_, err := io.ReadFull(s.stream, message[copy(message, length[:]):])
		return err
	})
	return message, err
}

// Close does nothing, because the library calls it after each command to return a connection to its pool.
func (*socket) Close() error { return nil }

func (s *socket) Description() description.Server { return s.server }
func (s *socket) Address() address.Address        { return address.Address(s.stream.RemoteAddr().String()) }

// The library needs the rest only for its pools, its logs and OIDC.

func (*socket) ID() string                 { return "" }
func (*socket) ServerConnectionID() *int64 { return nil }
func (*socket) DriverConnectionID() int64  { return 0 }
func (*socket) Stale() bool                { return false }
func (*socket) OIDCTokenGenID() uint64     { return 0 }
func (*socket) SetOIDCTokenGenID(uint64)   {}
