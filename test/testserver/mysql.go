//go:build servers

package testserver

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/shakedown/shakedown/internal/env/conda"
)

// SQLServer is a MySQL or MariaDB server. Its account is root, with Password.
type SQLServer struct {
	*Server
	// Admin is an ordinary client, with which a test can tamper with the server.
	Admin *sql.DB
}

// Run runs statements, and fails the test if one fails.
func (s SQLServer) Run(t testing.TB, statements string) {
	t.Helper()
	_, err := s.Admin.ExecContext(t.Context(), statements)
	must(t, err)
}

// MySQL starts a server with global transaction ids, and with the given flags.
func MySQL(t testing.TB, name string, options Options, flags ...string) SQLServer {
	t.Helper()
	program, common := CondaProgram(t, conda.MySQL(), "mysqld"), sqlFlags(t)
	if output, err := exec.Command(program, append(common, "--initialize-insecure")...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	flags = append(flags, "--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--mysqlx=OFF", "--sync-binlog=0")
	if certs := options.TLS; certs != nil {
		dir := t.TempDir()
		must(t, os.WriteFile(dir+"/tls.crt", certs.Cert, 0o600), os.WriteFile(dir+"/tls.key", certs.Key, 0o600))
		flags = append(flags, "--require-secure-transport=ON", "--ssl-ca="+certs.CAFile, "--ssl-cert="+dir+"/tls.crt", "--ssl-key="+dir+"/tls.key")
	}
	return startSQL(t, name, options, program, slices.Concat(common, flags))
}

// MariaDB starts Debian's server.
func MariaDB(t testing.TB, name string) SQLServer {
	t.Helper()
	program, common := Program(t, "mariadbd", "mariadb-server-core"), sqlFlags(t)
	if output, err := exec.Command(Program(t, "mariadb-install-db", "mariadb-server-core"), append(common, "--force", "--skip-test-db")...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return startSQL(t, name, Options{}, program, append(common, "--log-bin=binlog"))
}

func sqlFlags(t testing.TB) []string {
	t.Helper()
	me, err := user.Current()
	must(t, err)
	return []string{
		"--no-defaults", "--user=" + me.Username, "--datadir=" + filepath.Join(t.TempDir(), "data"),
		"--innodb-buffer-pool-size=32M", "--innodb-flush-log-at-trx-commit=0", "--innodb-use-native-aio=OFF",
	}
}

func startSQL(t testing.TB, name string, options Options, program string, flags []string) SQLServer {
	t.Helper()
	address, setUp := FreeAddress(t), filepath.Join(t.TempDir(), "init.sql")
	must(t, os.WriteFile(setUp, []byte(strings.Join([]string{
		"SET sql_log_bin = 0;", "CREATE USER root IDENTIFIED BY '" + Password + "';", "GRANT ALL ON *.* TO root WITH GRANT OPTION;", "",
	}, "\n")), 0o600))
	flags = append(flags, "--init-file="+setUp, "--bind-address=127.0.0.1", "--report-host=127.0.0.1", "--skip-name-resolve",
		"--port="+port(address), "--server-id="+port(address), "--socket=socket")
	config := mysql.NewConfig()
	config.Addr, config.User, config.Passwd, config.TLS = address, "root", Password, options.TLS.config(t)
	config.MultiStatements, config.Logger = true, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	must(t, err)
	server := SQLServer{start(t, name, address, exec.Command(program, flags...), os.Kill), sql.OpenDB(connector)}
	t.Cleanup(func() { _ = server.Admin.Close() })
	server.await(t, server.Admin.Ping)
	return server
}

// MySQLGroup starts Group Replication with members named mysql-0, mysql-1 and so on. The first is the primary.
func MySQLGroup(t testing.TB, members int) []SQLServer {
	t.Helper()
	var servers []SQLServer
	seed := FreeAddress(t)
	for i, own := 0, seed; i < members; i, own = i+1, FreeAddress(t) {
		server := MySQL(t, fmt.Sprint("mysql-", i), Options{}, "--plugin-load=group_replication.so", "--group-replication-start-on-boot=OFF",
			"--group-replication-group-name=00000000-0000-0000-0000-000000000001", "--group-replication-ip-allowlist=127.0.0.1",
			"--group-replication-local-address="+own, "--group-replication-group-seeds="+seed,
			"--group-replication-recovery-get-public-key=ON", "--group-replication-member-expel-timeout=0")
		server.Run(t, fmt.Sprintf("SET GLOBAL group_replication_bootstrap_group = %t; START GROUP_REPLICATION USER = 'root', PASSWORD = '%s'", i == 0, Password))
		server.await(t, func() error {
			const online = "SELECT 1 FROM performance_schema.replication_group_members WHERE member_id = @@server_uuid AND member_state = 'ONLINE'"
			return server.Admin.QueryRow(online).Scan(new(int))
		})
		servers = append(servers, server)
	}
	return servers
}
