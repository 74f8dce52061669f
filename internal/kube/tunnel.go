package kube

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"

	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
)

// Tunnel reaches a port on a pod's loopback interface through the API server. An error on
// one forwarded connection ends the whole forwarder, so Dial opens a new one when needed.
type Tunnel struct {
	client         *Client
	namespace, pod string
	port           int

	mu    sync.Mutex
	local string
	stop  context.CancelFunc
	ended chan struct{}
}

// Tunnel returns a tunnel that is opened by its first Dial.
func (c *Client) Tunnel(namespace, pod string, port int) *Tunnel {
	return &Tunnel{client: c, namespace: namespace, pod: pod, port: port}
}

// Dial opens a connection to the pod.
func (t *Tunnel) Dial(ctx context.Context) (net.Conn, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.alive() {
		if err := t.open(ctx); err != nil {
			return nil, fmt.Errorf("forward a port to pod %s: %w", t.pod, err)
		}
	}
	return new(net.Dialer).DialContext(ctx, "tcp", t.local)
}

// Close ends the tunnel and its connections.
func (t *Tunnel) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stop != nil {
		t.stop()
	}
}

func (t *Tunnel) alive() bool {
	select {
	case <-t.ended:
		return false
	default:
		return t.ended != nil
	}
}

func (t *Tunnel) open(ctx context.Context) error {
	url := t.client.CoreV1().RESTClient().Post().Namespace(t.namespace).Resource("pods").Name(t.pod).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(t.client.Config)
	if err != nil {
		return err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, t.client.Config)
	if err != nil {
		return err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	dialer := portforward.NewFallbackDialerForStreaming(websocket, plain, needsSPDY)

	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	ready, ended := make(chan struct{}), make(chan struct{})
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(life, dialer,
		[]string{"127.0.0.1"}, []string{fmt.Sprintf(":%d", t.port)}, ready, io.Discard, io.Discard)
	if err != nil {
		stop()
		return err
	}
	var failure error
	go func() {
		defer close(ended)
		defer stop()
		failure = forwarder.ForwardPorts()
	}()
	select {
	case <-ended:
		return failure
	case <-ctx.Done():
		stop()
		return ctx.Err()
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		stop()
		return err
	}
	t.local, t.stop, t.ended = fmt.Sprintf("127.0.0.1:%d", ports[0].Local), stop, ended
	return nil
}
