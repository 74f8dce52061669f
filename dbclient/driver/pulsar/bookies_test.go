package pulsar

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/dbclient/driver"
)

func TestLedgersOnBookiesThatAreGone(t *testing.T) {
	// Ledger 7 has its first ten entries on a and b, ten more on b and c, and none on d.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/state") {
			_, _ = fmt.Fprint(w, `{"running": true}`)
			return
		}
		_, _ = fmt.Fprintf(w, `{"7": {"closed": true, "lastEntryId": 19, "customMetadata": {"pulsar/managed-ledger": %q}, "allEnsembles": {
			"0": [{"id": "a.svc:3181"}, {"id": "b.svc:3181"}], "10": [{"id": "c.svc:3181"}, {"id": "b.svc:3181"}], "20": [{"id": "d.svc:3181"}]}},
			"8": {"allEnsembles": {"0": [{"id": "other:3181"}]}}}`, base64.StdEncoding.EncodeToString([]byte("public/t/persistent/records-partition-0")))
	}))
	defer server.Close()
	unreachable := &rejection{status: http.StatusInternalServerError, Reason: "Bookie handle is not available"}
	for _, test := range []struct {
		pods, stranded string
		lost           bool
	}{{"a b c", "", false}, {"a c", "b.svc:3181", false}, {"c", "a.svc:3181", true}} {
		c, err := new(cluster).dial(t.Context(), driver.Endpoint{Address: server.Listener.Addr().String(), Topic: "t"})
		if err != nil {
			t.Fatal(err)
		}
		var all driver.Members
		for pod := range strings.FieldsSeq(test.pods) {
			all = append(all, driver.Member{Pod: pod})
		}
		probe, err := c.Probe(t.Context(), all[0], all)
		c.Close()
		if _, stranded, _ := strings.Cut(probe.Trouble, ": "); err != nil || stranded != test.stranded || (probe.Trouble == "") != (stranded == "") {
			t.Errorf("with the pods %s, the probe gives %+v, %v", test.pods, probe, err)
		}
		const first = 7 * ledgerSize
		if c.lost(first+9, unreachable) != test.lost || c.lost(first+10, unreachable) || c.lost(first, nil) || c.lost(first, errors.New("timed out")) {
			t.Errorf("with the pods %s, the wrong entries count as lost", test.pods)
		}
	}
}
