// Package history defines what a run records, and writes and reads that record.
//
// A history is a file of JSON lines, one Event each, appended as things happen. It holds
// observations and declarations only: package checks turns it into verdicts.
package history

import "time"

// LatestVersion is the format that this release writes. It reads every version up to this one.
const LatestVersion = 2

// Version is the first format. A history that is written with it is still read and judged.
//
// Deprecated: Use LatestVersion.
const Version = 1

// Time is a moment in nanoseconds since the Unix epoch.
type Time int64

var clockStart = time.Now()

// Now returns the current time on a clock that never steps within one process.
func Now() Time { return Time(clockStart.UnixNano()).Add(time.Since(clockStart)) }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// UTC returns t as a calendar time.
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// Event is one line of a history. Exactly one of its pointers is set.
type Event struct {
	// At is on the harness's clock, except in the observer's events.
	At Time `json:"at"`

	// What the harness declares and does.
	Run       *Run       `json:"run,omitempty"`
	Row       *Row       `json:"row,omitempty"`
	Spec      *Spec      `json:"spec,omitempty"`
	Cluster   *Cluster   `json:"cluster,omitempty"`
	Begin     *Begin     `json:"begin,omitempty"`
	Acted     *Acted     `json:"acted,omitempty"`
	Proof     *Proof     `json:"proof,omitempty"`
	End       *End       `json:"end,omitempty"`
	Finish    *Finish    `json:"finish,omitempty"`
	Clock     *Clock     `json:"clock,omitempty"`
	Inventory *Inventory `json:"inventory,omitempty"`
	Changes   *Changes   `json:"changes,omitempty"`
	Trouble   *Trouble   `json:"trouble,omitempty"`

	// What Kubernetes shows.
	Pod     *Pod     `json:"pod,omitempty"`
	Object  *Object  `json:"object,omitempty"`
	Service *Service `json:"service,omitempty"`
	Notice  *Notice  `json:"notice,omitempty"`
	Log     *Log     `json:"log,omitempty"`

	// What the observer sees. Every time in these is on the observer's clock; see Clock.
	Writes    *Writes    `json:"writes,omitempty"`
	Registers *Registers `json:"registers,omitempty"`
	Transfers *Transfers `json:"transfers,omitempty"`
	Reads     *Reads     `json:"reads,omitempty"`
	Probe     *Probe     `json:"probe,omitempty"`
	ReadBack  *ReadBack  `json:"readBack,omitempty"`
}

// Observed reports whether the event is the observer's, and so has its times on that clock.
func (e Event) Observed() bool {
	return e.Writes != nil || e.Registers != nil || e.Transfers != nil || e.Reads != nil || e.Probe != nil || e.ReadBack != nil
}

// AddedRow returns the row that the event appends to the run's plan. Only a Row or a Spec event has one.
func (e Event) AddedRow() (Row, bool) {
	switch {
	case e.Row != nil:
		return *e.Row, true
	case e.Spec != nil:
		return Row{Name: e.Spec.Name, Operation: SpecOperation, Description: e.Spec.Name}, true
	}
	return Row{}, false
}

// Clock relates the observer's clock to the harness's, until the next Clock event.
type Clock struct {
	// Offset is what to add to an observer's time to get the harness's.
	Offset time.Duration `json:"offset"`
	// Error bounds how wrong Offset can be.
	Error time.Duration `json:"error"`
}
