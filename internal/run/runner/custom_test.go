package runner_test

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/operator/fake"
)

func TestUsersOwnStepsPassAndFail(t *testing.T) {
	const request = `request: {spec: {type: Scale, replicas: 3}`
	for _, c := range []struct {
		step      string
		misbehave behaviours
		want      string
	}{
		{`query: {statement: echo 7, expect: {output: "^7$"}}`, nil, passed},
		{`query: {statement: echo 17, expect: {output: "^7$"}}`, nil, `FAILED query: assertion: the statement echo 17 gave 17, which does not match \^7`},
		{`query: drop secret`, nil, "FAILED query: assertion: the statement drop REDACTED was refused: syntax error"},
		{`query: {statement: drop, expect: {error: syntax}}`, nil, passed},
		{`query: {statement: drop, expect: {error: denied}}`, nil, "FAILED query: assertion: .* does not match denied"},
		{`query: {statement: echo 7, expect: {error: syntax}}`, nil, "FAILED query: assertion: .* should have been refused"},
		{request + `}`, nil, passed},
		{request + `}`, behaviours{"Request": {fake.Lie}}, "FAILED request: no-effect: db has 2 pods, not 3"},
		{request + `}`, behaviours{"Request": {fake.Hang}}, "FAILED request: stuck"},
		{request + `}`, behaviours{"Request": {fake.Fail}}, "FAILED request: assertion: .* ended as Failed, not as Succeed: the fake has failed"},
		{request + `}`, behaviours{"Request": {fake.Refuse}}, "FAILED request: assertion: .* was refused"},
		{request + `}`, behaviours{"Request": {fake.RestartPods}}, "FAILED request: unexpected-restart"},
		{request + `, allow: [restart, election]}`, behaviours{"Request": {fake.RestartPods}}, passed},
		{request + `, expect: {phase: Failed}}`, behaviours{"Request": {fake.Fail}}, passed},
		{request + `, expect: {phase: Failed}}`, nil, "FAILED request: assertion: .* ended as Succeed, not as Failed"},
		{request + `, expect: {error: refuses}}`, behaviours{"Request": {fake.Refuse}}, passed},
		{`request: {spec: {type: Other, replicas: 1}}`, nil, passed},
		{`patch: {merge: {replicas: 1}}`, nil, passed},
		{`patch: {merge: {replicas: 3}}`, behaviours{"Patch": {fake.Hang}}, "FAILED patch: no-effect: db has 2 pods, not 3"},
		{`patch: {merge: {a: b}}`, behaviours{"Patch": {fake.Refuse}}, "FAILED patch: assertion: the patch was refused"},
		{`assert: "cluster.status.phase == 'running' && size(members.filter(m, m.role == 'primary')) == 1"`, nil, passed},
		{`assert: "objects.all(o, !has(o.data))"`, nil, passed},
		{`assert: "size(pods) == 3"`, nil, `FAILED assert: assertion: size\(pods\) == 3 was not true within 31 s; size\(pods\) is 2`},
		{`assert: "logs['db1-0']['db'] == ''"`, nil, "FAILED assert: assertion: .* is 'logged in with REDACTED'"},
		{`wait: 20m`, nil, passed},
	} {
		withFile(t, c.step, c.misbehave, func(r *rig) { r.run(passed, c.want, "(PASSED|SKIPPED) delete") })
	}
}

func TestAStepThatMayRelyOnALostClusterIsSkipped(t *testing.T) {
	withFile(t, "query: drop, query: echo 1, connect, query: echo 2, delete, create, query: echo 3", nil, func(r *rig) {
		const skipped = "SKIPPED query: it may rely on earlier steps"
		r.run(passed, "FAILED query", skipped, passed, skipped, passed, passed, passed, passed)
	})
}

func TestAStepDoesWhatItsFileSaysOrNothing(t *testing.T) {
	withFile(t, "scale-in: {by: 1}, scale-in: {by: 1}, scale-out: {to: 4}, scale-out: {to: 3}, delete-pod: {pod: 7}, switchover: {candidate: 0}, switchover: {candidate: 3}", nil, func(r *rig) {
		result := r.run(passed, passed, "SKIPPED scale-in: with 1 replicas, it cannot scale in to 0", passed, "SKIPPED scale-out: with 4 replicas",
			"SKIPPED delete-pod: there is no pod 7", "SKIPPED switchover: the candidate db1-0 is the primary", passed, passed)
		r.expectAsked("db1 Create, db1 Scale, db1 Scale, db1 Switchover, db1 Delete")
		if proof := result.Steps[7].Proof; !strings.HasSuffix(proof, "to db1-3") {
			t.Error(proof)
		}
	})
	withFile(t, "scale-in", nil, func(r *rig) {
		if proof := r.run(passed, passed, passed).Steps[1].Proof; !strings.HasSuffix(proof, "prepared with scale-out") {
			t.Error(proof)
		}
	})
}
