package testserver

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// PostgreSQL starts a primary, whose user is postgres.
func PostgreSQL(t testing.TB, name string, options Options) *Server {
	t.Helper()
	home := newHome(t)
	home.run(t, "initdb", "-D", "data", "-U", "postgres", "-A", "scram-sha-256", "--no-sync", "--no-locale", "-E", "UTF8",
		"--pwfile", home.write(t, "password", []byte(Password)))
	var settings []string
	if certs := options.TLS; certs != nil {
		home.write(t, "data/pg_hba.conf", []byte("hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n"))
		settings = []string{
			"ssl=on", "ssl_ca_file=" + home.write(t, "ca.crt", certs.CA),
			"ssl_cert_file=" + home.write(t, "tls.crt", certs.Cert), "ssl_key_file=" + home.write(t, "tls.key", certs.Key),
		}
	}
	return home.start(t, name, options, settings...)
}

// PostgreSQLStandby starts a streaming replica of primary.
func PostgreSQLStandby(t testing.TB, name string, primary *Server) *Server {
	t.Helper()
	home := newHome(t)
	home.run(t, "pg_basebackup", "-D", "data", "-h", "127.0.0.1", "-p", port(primary.Address), "-U", "postgres",
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	return home.start(t, name, Options{})
}

// PostgreSQLClient returns an ordinary connection, with which a test can tamper with a server.
func PostgreSQLClient(t testing.TB, server *Server) *pgx.Conn {
	t.Helper()
	conn, err := connect(t, server, Options{})
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func connect(t testing.TB, server *Server, options Options) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig("postgres://postgres:" + Password + "@" + server.Address + "/postgres?sslmode=disable")
	must(t, err)
	config.TLSConfig = options.TLS.config(t)
	return pgx.ConnectConfig(t.Context(), config)
}

// home is a folder that belongs to the user who runs PostgreSQL.
type home string

func newHome(t testing.TB) home {
	t.Helper()
	// Another user may be unable to enter the parent of t.TempDir.
	dir, err := os.MkdirTemp("", "shakedown-postgresql-")
	must(t, err, handOver(dir))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return home(dir)
}

func (h home) write(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(string(h), name)
	must(t, os.WriteFile(path, data, 0o600), handOver(path))
	return path
}

func (h home) command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	// Debian's PATH has wrappers for only some of the programs, so all come from one folder.
	initdb, err := filepath.EvalSymlinks(Program(t, "initdb", "postgresql"))
	must(t, err)
	cmd := exec.Command(filepath.Join(filepath.Dir(initdb), program), args...)
	cmd.Dir, cmd.Env = string(h), []string{"PGPASSWORD=" + Password, "LC_ALL=C"}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (h home) run(t testing.TB, program string, args ...string) {
	t.Helper()
	if output, err := h.command(t, program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func (h home) start(t testing.TB, name string, options Options, settings ...string) *Server {
	t.Helper()
	address := FreeAddress(t)
	args := []string{"-D", "data", "-h", "127.0.0.1", "-p", port(address), "-k", "", "-F"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	// SIGQUIT is as abrupt as SIGKILL, but takes the server's children along.
	server := start(t, name, address, h.command(t, "postgres", args...), syscall.SIGQUIT)
	server.await(t, func() error {
		conn, err := connect(t, server, options)
		if err != nil {
			return err
		}
		return conn.Close(t.Context())
	})
	return server
}

// nobody stands in for root, as whom PostgreSQL refuses to run.
const nobody = 65534

// handOver gives a file to the user who runs PostgreSQL.
func handOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}
