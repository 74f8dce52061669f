// Package maven fetches pinned sets of jars with the user's own mvn, and so with its settings.
//
// A set is a file in sets/, with the line "GROUP:ARTIFACT:VERSION SHA-256" for each jar. Maven
// adds no dependencies to it. Kafka's sets are the runtime dependencies of kafka_2.13 without
// Netty, which only ZooKeeper uses, and with kafka-tools and a logger. Pulsar's are those of
// pulsar-broker, without native code for one platform, and without the large jars that only
// functions, TLS, RocksDB and etcd need.
package maven

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/shakedown/shakedown/internal/env/apt"
	"github.com/shakedown/shakedown/internal/env/cache"
)

// KafkaVersion is the newest version that the official Kafka addon has.
const KafkaVersion = "3.9.0"

// PulsarVersion is a release with long-term support.
const PulsarVersion = "4.0.7"

const copyGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

//go:embed sets
var sets embed.FS

// Set is a pinned set of jars.
type Set struct {
	name, pins string
}

// Open returns the set with the given name, such as "kafka-3.9.0".
func Open(name string) (Set, error) {
	pins, err := sets.ReadFile("sets/" + name + ".sum")
	if err != nil {
		return Set{}, fmt.Errorf("no pinned jars %s: %w", name, err)
	}
	return Set{name, string(pins)}, nil
}

// Entry is the set's place in the cache.
func (s Set) Entry() cache.Entry {
	return cache.Entry{Name: s.name + "-jars", Inputs: []string{s.pins}}
}

// Installed reports whether this machine has Maven.
func Installed() bool {
	_, err := exec.LookPath("mvn")
	return err == nil
}

// Build returns a folder that holds the jars and nothing else. If it must fetch them and Maven is
// missing, it installs Debian's, which brings Java along.
func (s Set) Build(ctx context.Context) (string, error) {
	return s.Entry().Build(ctx, func(dir string) error {
		if err := apt.Ensure(ctx, Installed, "maven"); err != nil {
			return fmt.Errorf("mvn is not on PATH: %w", err)
		}
		pom := filepath.Join(dir, "pom.xml")
		if err := os.WriteFile(pom, s.pom(), 0o644); err != nil {
			return err
		}
		// Maven prints its errors to standard output.
		fetch := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", pom, copyGoal, "-DoutputDirectory="+dir)
		if output, err := fetch.CombinedOutput(); err != nil {
			return fmt.Errorf("mvn: %w: %s", err, output)
		}
		if err := os.Remove(pom); err != nil {
			return err
		}
		return s.verify(dir)
	})
}

type jar struct{ group, artifact, version, sum string }

func (s Set) jars() []jar {
	var jars []jar
	for line := range strings.Lines(s.pins) {
		fields := strings.Fields(strings.ReplaceAll(line, ":", " "))
		jars = append(jars, jar{fields[0], fields[1], fields[2], fields[3]})
	}
	return jars
}

func (s Set) pom() []byte {
	pom := []byte("<project><modelVersion>4.0.0</modelVersion><groupId>shakedown</groupId><artifactId>jars</artifactId><version>1</version><dependencies>\n")
	for _, j := range s.jars() {
		pom = fmt.Appendf(pom, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version>", j.group, j.artifact, j.version)
		pom = append(pom, "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>\n"...)
	}
	return append(pom, "</dependencies></project>\n"...)
}

func (s Set) verify(dir string) error {
	for _, j := range s.jars() {
		name := j.artifact + "-" + j.version + ".jar"
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		if sum := fmt.Sprintf("%x", sha256.Sum256(data)); sum != j.sum {
			return fmt.Errorf("%s has the SHA-256 %s, but %s is pinned", name, sum, j.sum)
		}
	}
	return nil
}
