package dbcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/history"
)

// written is what a loop's history says.
type written struct {
	judge    *checks.Judge
	cluster  history.Cluster
	finished bool
}

func readWritten(path string) (*written, error) {
	if path == "" {
		return nil, errors.New("--test verify needs the --history that executionloop wrote")
	}
	w := &written{judge: checks.NewJudge()}
	err := history.ReadFile(path, func(event history.Event) error {
		switch {
		case event.Cluster != nil && w.cluster.Keys.Prefix != "":
			return errors.New("it covers more than one cluster")
		case event.Cluster != nil:
			w.cluster = *event.Cluster
		case event.Finish != nil:
			w.finished = true
		}
		return w.judge.Add(event)
	})
	if err == nil && w.cluster.Keys.Prefix == "" {
		err = fmt.Errorf("%s does not say which keys were written", path)
	}
	return w, err
}

// inherit takes the loop's settings in place of the flags that were not given.
func (o *options) inherit(loop history.Cluster, flags *pflag.FlagSet) {
	take := func(flag string, value *string, recorded string) {
		if !flags.Changed(flag) {
			*value = recorded
		}
	}
	if c := loop.Client; c != nil {
		take("dbtype", &o.dbType, c.Type)
		take("user", &o.user, c.User)
		take("master", &o.master, c.Master)
		take("database", &o.database, c.Database)
		take("table", &o.table, c.Table)
	}
	if host, port, err := net.SplitHostPort(loop.Name); err == nil && !flags.Changed("port") {
		take("host", &o.host, host)
		o.port, _ = strconv.Atoi(port)
	}
}

// cutShort is the error of a verification that found nothing wrong, and could not see every write.
type cutShort struct{ file string }

func (c cutShort) Error() string {
	return c.file + " was cut short, so the loop's last writes were not verified"
}

// ExitCode is that of a run whose harness broke.
func (cutShort) ExitCode() int { return 3 }

func (j job) verify(ctx context.Context) error {
	j.target.Keys = j.written.cluster.Keys
	// A log's read-back gives the positions of its records in events of their own.
	var damage error
	client, err := dbclient.New(j.target, func(events ...history.Event) {
		for _, event := range events {
			if event.Reads != nil {
				damage = cmp.Or(damage, j.written.judge.Add(event))
			}
		}
	})
	if err != nil {
		return err
	}
	var members []dbclient.Member
	for _, address := range j.members {
		members = append(members, dbclient.Member{Pod: address, Address: address, Data: true})
	}
	if members == nil {
		if members, err = client.Discover(ctx); err != nil {
			return failed("%v", err)
		}
	}
	client.SetMembers(members)
	result, err := client.ReadBack(ctx, 0, time.Duration(j.duration))
	if err = cmp.Or(err, damage); err != nil {
		return failed("%v", err)
	}
	return j.judge(result.Copies)
}

// judge prints what the checks of a run make of the copies.
func (j job) judge(copies []history.Copy) error {
	data := j.written.judge.JudgeCopies(copies)
	var problems []string
	for _, finding := range data.Findings {
		problems = append(problems, finding.String())
	}
	// A broker has a copy of each partition.
	servers, unverified := map[string]bool{}, map[string]bool{}
	for _, c := range copies {
		servers[c.Pod] = true
		if c.Error != "" {
			problems = append(problems, c.Pod+" could not be read: "+c.Error)
		}
		if c.Error != "" || c.Behind {
			unverified[c.Pod] = true
		}
	}
	if data.Lost > 0 && data.Lost == data.Acked && j.written.cluster.Client == nil {
		problems = append(problems, "This history does not record the loop's --database and --table. If it had those, give them here too.")
	}
	for _, problem := range problems {
		j.printf("%s\n", problem)
	}
	j.printf("Test Result:\nServers: %d\nAcknowledged Writes: %d\nLost Writes: %d\nWrong Entries: %d\nUnverified Servers: %d\n",
		len(servers), data.Acked, data.Lost, data.Wrong, len(unverified))
	j.printConnection()
	switch {
	case len(problems) > 0 && !j.written.finished:
		return failed("%s; also, %v", problems[0], cutShort{j.history})
	case len(problems) > 0:
		return failed("%s", problems[0])
	case !j.written.finished:
		return cutShort{j.history}
	case data.Acked == 0:
		return failed("the history has no acknowledged write to verify")
	}
	return nil
}
