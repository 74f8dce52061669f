package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/reports"
)

// subject is what a trial tests. An empty operator is the default one.
type subject struct{ engine, operator string }

// quickSubjects are tested again and again, and the other engines once.
var quickSubjects = []subject{{engine: "etcd"}, {engine: "redis"}, {engine: "postgresql"}, {"postgresql", engines.CloudNativePG}}

// trial is one run, with or without a defect.
type trial struct {
	name string
	subject
	defect *lab.Defect
	busy   bool
	report *reports.Report
}

func plantedTrials() (trials []*trial) {
	for _, defect := range lab.Defects() {
		trials = append(trials, &trial{name: defect.Name, subject: subject{engine: cmp.Or(defect.Engine, "etcd")}, defect: &defect})
	}
	return trials
}

// healthyTrials returns so many trials. The first are the busy ones, as far as they are quick.
func healthyTrials(count, busy int) (trials []*trial) {
	subjects := slices.Clone(quickSubjects)
	for _, engine := range engines.All() {
		if s := (subject{engine: engine.Name}); !slices.Contains(subjects, s) {
			subjects = append(subjects, s)
		}
	}
	for len(subjects) < count {
		subjects = append(subjects, quickSubjects...)
	}
	for i, s := range subjects[:count] {
		t := &trial{subject: s, busy: i < min(busy, len(quickSubjects))}
		t.name = fmt.Sprintf("%s-%d-%s", map[bool]string{true: "busy", false: "healthy"}[t.busy], i+1, cmp.Or(s.operator, s.engine))
		trials = append(trials, t)
	}
	return trials
}

// phase is what else runs beside a trial: other trials, those and a busy loop, or nothing.
type phase int

const (
	shared phase = iota
	loaded
	alone
)

func (t *trial) phase() phase {
	switch {
	case t.busy:
		return loaded
	case t.engine == "kafka" || t.engine == "pulsar":
		return alone
	}
	return shared
}
