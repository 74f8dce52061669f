package checks

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/shakedown/shakedown/history"
)

func BenchmarkJudge1Million(b *testing.B)  { benchmarkJudge(b, 1_000_000, writeLongHistory) }
func BenchmarkJudge10Million(b *testing.B) { benchmarkJudge(b, 10_000_000, writeLongHistory) }

func benchmarkJudge(b *testing.B, writes uint64, write func(*testing.B, string, uint64)) {
	path := filepath.Join(b.TempDir(), history.FileName)
	write(b, path, writes)
	debug.FreeOSMemory()
	stop, peak := make(chan struct{}), make(chan uint64)
	go func() { peak <- peakMemory(stop) }()
	for b.Loop() {
		result, err := JudgeFile(path)
		if err != nil {
			b.Fatal(err)
		}
		for _, v := range result.Steps {
			if v.Status != Passed {
				b.Fatal(v.Reason)
			}
		}
	}
	close(stop)
	b.ReportMetric(float64(<-peak)/(1<<20), "peak-MiB")
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(writes), "ns/write")
}

// peakMemory samples what the runtime holds of the system's memory, until stop is closed.
func peakMemory(stop <-chan struct{}) uint64 {
	var peak uint64
	for {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		peak = max(peak, stats.Sys-stats.HeapReleased)
		select {
		case <-stop:
			return peak
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// writeLongHistory records ten steps at 1,000 writes a second, with three members probed every
// second and a full read-back after each step. One write in a thousand times out.
func writeLongHistory(b *testing.B, path string, writes uint64) {
	const steps, batchSize = 10, 100
	file, err := history.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	now, random := epoch, rand.New(rand.NewPCG(1, 0))
	emit := func(e history.Event) {
		e.At = now
		if err := file.Append(e); err != nil {
			b.Fatal(err)
		}
	}
	emit(history.Event{Run: &history.Run{Version: history.LatestVersion, Plan: make([]history.Row, steps)}})
	emit(history.Event{Cluster: &history.Cluster{Name: "c", Keys: testKeys, Parts: []history.Part{dataPart}}})
	emit(history.Event{Object: &history.Object{Ref: history.Ref{Kind: history.KindCluster, Name: "c"}, Reached: history.Running}})
	var probes []history.Probe
	for i, label := range []string{"leader", "follower", "follower"} {
		name := fmt.Sprint("db-", i)
		emit(history.Event{Pod: &history.Pod{Name: name, UID: name, Part: "db", Group: "db", Ready: true, Label: label}})
		probes = append(probes, history.Probe{Pod: name, UID: name, Role: history.Replica, Leader: "db-0", Peers: []string{"db-0", "db-1", "db-2"}})
	}
	probes[0].Role = history.Primary

	var issued uint64
	var stored spans
	for row := range steps {
		emit(history.Event{Begin: &history.Begin{Row: row, Goal: history.Goal{State: history.Running}}})
		emit(history.Event{Acted: &history.Acted{}})
		emit(history.Event{Proof: &history.Proof{Holds: true}})
		for batch := range writes / steps / batchSize {
			attempts := make(history.Attempts, batchSize)
			for i := range attempts {
				start := now.Add(time.Duration(i)*time.Millisecond + time.Duration(random.IntN(1e5)))
				attempts[i] = history.Write{Number: issued, Start: start, Latency: time.Duration(1e6 + random.IntN(4e6)), Outcome: history.Acked}
				if issued%1000 == 50 {
					attempts[i].Outcome = history.Unknown
				} else {
					stored.add(issued)
				}
				issued++
			}
			slices.SortFunc(attempts, func(a, b history.Write) int { return int(a.Start.Add(a.Latency) - b.Start.Add(b.Latency)) })
			now = now.Add(tick)
			emit(history.Event{Writes: &history.Writes{Attempts: attempts[:batchSize-1]}})
			emit(history.Event{Writes: &history.Writes{Attempts: attempts[batchSize-1:], Fresh: true}})
			for i := 0; batch%10 == 9 && i < len(probes); i++ {
				emit(history.Event{Probe: &probes[i]})
			}
		}
		readBack := history.ReadBack{Start: now, Issued: issued}
		for _, probe := range probes {
			readBack.Copies = append(readBack.Copies, history.Copy{Pod: probe.Pod, Group: "db", Intact: stored})
		}
		emit(history.Event{ReadBack: &readBack})
		emit(history.Event{End: &history.End{}})
	}
}
