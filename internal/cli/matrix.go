package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/scenario"
)

// mostCombinations bounds a row of a matrix, whose lists multiply.
const mostCombinations = 1000

// matrixJobs returns the jobs of a matrix file in its order, each once. --engine narrows it.
// So does --operator, which is also the operator of the rows that name none.
func (s *selection) matrixJobs() ([]launch.Job, error) {
	switch {
	case len(s.files)+len(s.suites)+len(s.topologies) > 0 || s.shape.ServiceVersion != "":
		return nil, errors.New("a matrix names its own topologies, versions and suites: leave out --topology, --service-version, --suite and --scenario")
	case s.clusterFile != "":
		return nil, errors.New("a cluster file describes one cluster: leave out --matrix, or name the file in a row as clusterFile")
	}
	selectors, err := suiteSelectors()
	if err := errors.Join(err, s.readFiles()); err != nil {
		return nil, err
	}
	catalog := steps.Catalog()
	if s.described != nil {
		catalog = steps.Catalog(s.described.Engine)
	}
	rows, err := scenario.LoadMatrix(s.matrix, catalog, selectors)
	if err != nil {
		return nil, err
	}
	var all, jobs []launch.Job
	seen := map[string]bool{}
	for _, row := range rows {
		var found []launch.Job
		for _, operator := range orZero(row.Operators) {
			if operator != "" && s.operator != "" && operator != string(s.operator) {
				continue
			}
			more, err := s.rowJobs(row, cmp.Or(operatorName(operator), s.operator))
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", s.matrix, row.Line, err)
			}
			found = append(found, more...)
		}
		for _, job := range found {
			named := job.Scenario
			named.Operator = cmp.Or(named.Operator, engines.KubeBlocks)
			content, err := scenario.Marshal(named)
			if err != nil {
				return nil, err
			}
			key := fmt.Sprint(job.Command, string(content))
			if all = append(all, job); !seen[key] && admits(s.engines, job.Scenario.Engine) {
				seen[key], jobs = true, append(jobs, job)
			}
		}
	}
	if err := checkAdmitted(s.engines, all); err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no row for the operator %s", s.matrix, s.operator)
	}
	if len(jobs) == 0 {
		return nil, fmt.Errorf("%s has no row for an engine that --engine names", s.matrix)
	}
	return jobs, nil
}

// rowJobs selects what each combination of a row's choices would as flags.
func (s *selection) rowJobs(row scenario.MatrixRow, operator operatorName) ([]launch.Job, error) {
	if len(row.Scenarios) > 0 && (len(s.steps) > 0 || len(row.Topologies) > 0 && len(row.Suites) == 0) {
		return nil, errors.New("a scenario file names its own topology and steps: leave out topology and --steps")
	}
	engineFiles, clusterFiles, shapes, versions := orZero(row.EngineFiles), orZero(row.ClusterFiles), orZero(row.Shapes), orZero(row.ServiceVersions)
	if len(engineFiles)*len(clusterFiles)*len(shapes)*len(versions) > mostCombinations {
		return nil, fmt.Errorf("its files, shapes and versions make more than the limit of %d combinations", mostCombinations)
	}
	var jobs []launch.Job
	for _, engineFile := range engineFiles {
		for _, clusterFile := range clusterFiles {
			for _, shape := range shapes {
				for _, version := range versions {
					shape.ServiceVersion = cmp.Or(version, shape.ServiceVersion)
					found, err := s.combinationJobs(row, subject{operator: operator, engines: row.Engines, engineFile: engineFile, clusterFile: clusterFile}, shape)
					if err != nil {
						return nil, err
					}
					jobs = append(jobs, found...)
				}
			}
		}
	}
	return jobs, nil
}

// orZero lets an empty list stand for the default.
func orZero[T any](list []T) []T {
	if len(list) == 0 {
		return make([]T, 1)
	}
	return list
}

func (s *selection) combinationJobs(row scenario.MatrixRow, own subject, shape scenario.Shape) ([]launch.Job, error) {
	if own.engineFile == "" && s.described != nil && (own.clusterFile == "" || own.named() == s.described.Engine.Name) {
		own.described = s.described
	}
	flags := selection{
		subject: own, topologies: row.Topologies, suites: row.Suites, files: row.Scenarios, steps: s.steps, shape: shape,
		matrix: s.matrix, knownFailures: s.knownFailures,
	}
	jobs, err := flags.namedJobs()
	if err == nil && own.engineFile != "" {
		err = flags.checkFilesAreUsed(jobs)
	}
	if err != nil {
		return nil, err
	}
	s.notes = append(s.notes, flags.notes...)
	variant := s.variantName(own.clusterFile, shape, row.TLS)
	for i := range jobs {
		job := &jobs[i]
		job.Scenario.Shape, job.Scenario.TLS = overlay(shape, job.Scenario.Shape), job.Scenario.TLS || row.TLS
		if err := runner.CheckShape(job.Scenario); err != nil {
			return nil, err
		}
		if job.FiledName = job.Scenario.Name; variant != "" {
			job.Scenario.Name, job.FromSaved = joinName(job.Scenario.Name, variant), true
		} else if shape.ServiceVersion != "" {
			job.Command = append(job.Command, "--service-version", shape.ServiceVersion)
		}
	}
	return jobs, nil
}

// variantName tells a row's scenarios from those of rows with another manifest, shape or TLS setting.
func (s *selection) variantName(clusterFile string, shape scenario.Shape, tls bool) string {
	var words []string
	if clusterFile != "" {
		path, err := filepath.Rel(filepath.Dir(s.matrix), clusterFile)
		if err != nil {
			path = filepath.Base(clusterFile)
		}
		words = append(words, withoutExtension(path))
	}
	for _, size := range [][2]string{
		{"replicas", strconv.Itoa(shape.Replicas)}, {"shards", strconv.Itoa(shape.Shards)},
		{"cpu", shape.CPU}, {"memory", shape.Memory}, {"storage", shape.Storage}, {"class", shape.StorageClass},
	} {
		if size[1] != "" && size[1] != "0" {
			words = append(words, size[:]...)
		}
	}
	if tls {
		words = append(words, "tls")
	}
	return joinName(words...)
}

// suiteSelectors lists all that --suite takes.
func suiteSelectors() ([]string, error) {
	entries, err := suiteEntries()
	var names []string
	for _, row := range rowsOf(entries) {
		names = append(names, row[0])
	}
	return names, err
}

// takeShare returns the jobs of share I/N. They are dealt out in turn, since neighbours in a
// matrix are of one engine and take about as long.
func takeShare(jobs []launch.Job, share string) ([]launch.Job, error) {
	first, second, _ := strings.Cut(share, "/")
	index, badIndex := strconv.Atoi(first)
	count, badCount := strconv.Atoi(second)
	switch {
	case badIndex != nil || badCount != nil || index < 1 || index > count:
		return nil, fmt.Errorf("--share %q: want I/N with I from 1 to N, such as 2/4", share)
	case count > len(jobs):
		return nil, fmt.Errorf("--share %s: N can be at most %d, the number of scenarios selected", share, len(jobs))
	}
	var own []launch.Job
	for hand := range slices.Chunk(jobs, count) {
		if index <= len(hand) {
			own = append(own, hand[index-1])
		}
	}
	return own, nil
}
