package checks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/shakedown/shakedown/history"
)

func BenchmarkJudgeLog1Million(b *testing.B)  { benchmarkJudge(b, 1_000_000, writeLongLog) }
func BenchmarkJudgeLog10Million(b *testing.B) { benchmarkJudge(b, 10_000_000, writeLongLog) }

// writeLongLog is like writeLongHistory, for a log of three partitions that a consumer reads.
// Attempts that overlap land in any order, and numbers come in blocks, as dbclient's do.
func writeLongLog(b *testing.B, path string, records uint64) {
	const steps, batchSize, partitions, block = 10, 100, 3, 1000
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
	emit(history.Event{Cluster: &history.Cluster{Name: "c", Keys: testKeys, Partitions: partitions, Parts: []history.Part{{Name: "db", Data: true, Probed: true}}}})
	emit(history.Event{Object: &history.Object{Ref: history.Ref{Kind: history.KindCluster, Name: "c"}, Reached: history.Running}})
	pods := []string{"db-0", "db-1", "db-2"}
	var view []history.Partition
	for i := range partitions {
		name := fmt.Sprint("db-", i)
		emit(history.Event{Pod: &history.Pod{Name: name, UID: name, Part: "db", Group: "db", Ready: true}})
		view = append(view, history.Partition{ID: i, Leader: name, Replicas: pods, InSync: pods})
	}

	var issued uint64
	var stored [partitions]spans
	var offsets [partitions]uint64
	for row := range steps {
		emit(history.Event{Begin: &history.Begin{Row: row, Goal: history.Goal{State: history.Running}}})
		emit(history.Event{Acted: &history.Acted{}})
		emit(history.Event{Proof: &history.Proof{Holds: true}})
		for batch := range records / steps / batchSize {
			attempts := make(history.Attempts, batchSize)
			for i := range attempts {
				p, turn := issued%partitions, issued/partitions
				attempts[i] = history.Write{
					Number: (turn/block*partitions+p)*block + turn%block, Start: now.Add(time.Duration(i) * 900 * time.Microsecond),
					Latency: time.Duration(1e6 + random.IntN(4e6)), Outcome: history.Acked, Placed: true, Position: history.Position{Partition: int(p)},
				}
				if issued++; issued%1000 == 50 {
					attempts[i].Outcome, attempts[i].Placed = history.Unknown, false
				}
			}
			slices.SortFunc(attempts, func(a, b history.Write) int { return int(a.Start.Add(a.Latency) - b.Start.Add(b.Latency)) })
			var read [partitions]history.Records
			for i, w := range attempts {
				if p := w.Partition; w.Placed {
					attempts[i].Offset, read[p] = offsets[p], append(read[p], recordAt(p, offsets[p], w.Number))
					stored[p].add(w.Number)
					offsets[p]++
				}
			}
			now = now.Add(tick)
			emit(history.Event{Writes: &history.Writes{Attempts: attempts[:batchSize-1]}})
			emit(history.Event{Writes: &history.Writes{Attempts: attempts[batchSize-1:], Fresh: true}})
			emit(history.Event{Reads: &history.Reads{Records: slices.Concat(read[:]...)}})
			for i := 0; batch%10 == 9 && i < len(pods); i++ {
				emit(history.Event{Probe: &history.Probe{Pod: pods[i], UID: pods[i], Role: history.Broker, Peers: pods, Partitions: view}})
			}
		}
		readBack := history.ReadBack{Start: now, Issued: issued + partitions*block}
		for p := range partitions {
			for _, pod := range pods {
				readBack.Copies = append(readBack.Copies, history.Copy{Pod: pod, Group: history.PartitionName(p), Intact: stored[p]})
			}
		}
		emit(history.Event{ReadBack: &readBack})
		emit(history.Event{End: &history.End{}})
	}
}
