package mysql

import (
	"context"
	"strings"

	"github.com/shakedown/shakedown/dbclient/driver"
)

func (c *cluster) DialBank(ctx context.Context, to driver.Endpoint) (driver.Bank, error) {
	// A client that is cut off must not leave its locks behind.
	return c.dial(ctx, to, map[string]string{"wait_timeout": "5"})
}

func (c *conn) Open(ctx context.Context, ledger string, accounts int, balance int64) error {
	const columns = "(ledger varbinary(700), id int, balance bigint NOT NULL, PRIMARY KEY (ledger, id))"
	var values []any
	for id := range accounts {
		values = append(values, ledger, id, balance)
	}
	insert := "INSERT INTO " + c.accounts + " VALUES " + strings.Repeat(", (?, ?, ?)", accounts)[1:] + " ON DUPLICATE KEY UPDATE id = id"
	return c.write(ctx, c.accounts+columns, insert, values...)
}

// Transfer adds to the balances in place. A read and then a write could lose an update, which
// MySQL's Repeatable Read allows. After an error the caller closes the connection, which rolls back.
func (c *conn) Transfer(ctx context.Context, ledger string, from, to int, amount int64) error {
	// Locking the lower account first rules out deadlocks.
	if from > to {
		from, to, amount = to, from, -amount
	}
	update := "UPDATE " + c.accounts + " SET balance = balance + ? WHERE ledger = ? AND id = ?"
	if _, err := c.sql.ExecContext(ctx, "BEGIN; "+update, -amount, ledger, from); err != nil {
		return err
	}
	_, err := c.sql.ExecContext(ctx, update+"; COMMIT", amount, ledger, to)
	return err
}

func (c *conn) Audit(ctx context.Context, ledger string) (accounts int, total int64, err error) {
	err = c.sql.QueryRowContext(ctx, "SELECT count(*), coalesce(sum(balance), 0) FROM "+c.accounts+" WHERE ledger = ?", ledger).Scan(&accounts, &total)
	if noTable(err) {
		return 0, 0, nil
	}
	return accounts, total, err
}
