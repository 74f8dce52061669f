package safetext

import (
	"strings"
	"testing"
)

func TestSuggestion(t *testing.T) {
	choices := []string{"etcd", "postgresql", "scale-out", "scale-in", "stop", "start", "serviceVersion", "by"}
	for name, want := range map[string]string{
		"ectd": `"etcd"`, "ECTD": `"etcd"`, "postgres": `"postgresql"`, "service_version": `"serviceVersion"`,
		"scale_in": `"scale-in"`, "stat": `"start"`, "scale": `"scale-out" or "scale-in"`,
		"mysql": "", "to": "", "s": "", "": "", strings.Repeat("etcd", 1<<20): "",
	} {
		if want != "" {
			want = "; did you mean " + want + "?"
		}
		if got := Suggestion(name, choices); got != want {
			t.Errorf("%.20q: got %q, want %q", name, got, want)
		}
	}
}

func TestUnknown(t *testing.T) {
	want := `unknown engine "etc\n"; choose from: etcd, redis; did you mean "etcd"?`
	if got := Unknown("engine", "etc\n", []string{"etcd", "redis"}).Error(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
