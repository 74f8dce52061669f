package dbclient

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"

	"github.com/shakedown/shakedown/dbclient/driver"
)

// Access is the way into the servers of one part, or of one shard.
type Access struct {
	User, Password string
	// TLS is nil for plain connections.
	TLS *TLS
}

// TLS holds PEM data. With no CA the system's roots are trusted; Cert and Key are optional.
type TLS struct{ CA, Cert, Key []byte }

// way is a parsed Access.
type way struct {
	user, password string
	tls            *tls.Config
}

func (a Access) parse() (way, error) {
	w := way{user: a.User, password: a.Password}
	if a.TLS == nil {
		return w, nil
	}
	w.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	if len(a.TLS.CA) > 0 {
		w.tls.RootCAs = x509.NewCertPool()
		if !w.tls.RootCAs.AppendCertsFromPEM(a.TLS.CA) {
			return way{}, errors.New("the CA holds no PEM certificate")
		}
	}
	if len(a.TLS.Cert)+len(a.TLS.Key) > 0 {
		pair, err := tls.X509KeyPair(a.TLS.Cert, a.TLS.Key)
		if err != nil {
			return way{}, err
		}
		w.tls.Certificates = []tls.Certificate{pair}
	}
	return w, nil
}

func (c *Client) endpoint(part, address, name string) driver.Endpoint {
	way := c.ways[part]
	to := driver.Endpoint{
		Address: address, User: way.user, Password: way.password,
		Database: c.target.Database, Table: c.target.Table,
	}
	if c.topic != nil {
		to.Topic = c.topic.name
	}
	if way.tls != nil {
		host, _, _ := net.SplitHostPort(address)
		to.TLS = way.tls.Clone()
		to.TLS.ServerName = cmp.Or(name, host)
	}
	return to
}

func (c *Client) direct(m Member) driver.Endpoint {
	if _, own := c.ways[m.Group]; own {
		return c.endpoint(m.Group, m.Address, m.Host)
	}
	return c.endpoint(m.Part, m.Address, m.Host)
}

// ownWays is the directory of the members whose group has a way of its own.
type ownWays struct{ *Client }

func (c ownWays) Find(address string) (driver.Endpoint, bool) {
	m, found := c.roster().Find(address)
	_, own := c.ways[m.Group]
	return c.direct(m), found && own && m.Group != m.Part
}

// service is the endpoint that applications use. A pod's certificate need not name the
// Service in front of it, so one that names any member will do.
func (c *Client) service() driver.Endpoint {
	to := c.endpoint(c.target.Entry, c.target.Address, "")
	to.Sentinel, to.Others = c.target.Sentinel, ownWays{c}
	if to.TLS == nil {
		return to
	}
	roots, name := to.TLS.RootCAs, to.TLS.ServerName
	to.TLS.InsecureSkipVerify = true // VerifyConnection takes its place.
	to.TLS.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		options := x509.VerifyOptions{Roots: roots, DNSName: name, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		for _, m := range c.roster() {
			if m.Host != "" && leaf.VerifyHostname(m.Host) == nil {
				options.DNSName = m.Host
			}
		}
		_, err := leaf.Verify(options)
		return err
	}
	return to
}
