package kubeblocks

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

func TestChoose(t *testing.T) {
	offers := []Definition{
		{Name: "db-7-1.0", ServiceVersion: "7.2.9"}, {Name: "db-7-1.0", ServiceVersion: "7.2.11"}, {Name: "db-7-1.0", ServiceVersion: "7.20.0"},
		{Name: "db-6-fork", ServiceVersion: "6.0.1"}, {Name: "db-proxy", ServiceVersion: "9.0.0"},
	}
	pattern := regexp.MustCompile(`^db-\d`)
	for _, c := range []struct {
		pinned        []string
		version, want string
	}{
		{nil, "", "7.20.0"},
		{nil, "7.2", "7.2.11"},
		{nil, "7.2.9", "7.2.9"},
		{[]string{"db-6-fork"}, "", "6.0.1"},
		{[]string{"other"}, "6", "6.0.1"},
		{[]string{"db-6-fork"}, "7", "it has: 6.0.1"},
		{nil, "8", "it has: 6.0.1, 7.2.9, 7.2.11, 7.20.0"},
	} {
		chosen, err := Choose(offers, pattern, c.pinned, c.version)
		if err == nil && chosen.ServiceVersion != c.want || err != nil && !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("pinned %v, version %q: got %v, %v; want %s", c.pinned, c.version, chosen, err, c.want)
		}
	}
	if _, err := Choose(nil, pattern, nil, ""); err == nil {
		t.Error("a definition was chosen from none")
	}
}

func TestOffersFollowTheComponentVersionAndTheProbe(t *testing.T) {
	versions, err := watch.Decode[versionObject](parse(t, `
kind: ComponentVersion
metadata: {name: db}
spec:
  compatibilityRules: [{compDefs: ["^db-3.*"], releases: [new]}]
  releases: [{name: old, serviceVersion: 2.0.0}, {name: new, serviceVersion: 3.1.0}]
`))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]Definition{
		"metadata: {name: db-3-x}\nspec: {lifecycleActions: {roleProbe: {}, switchover: {}}}": {
			Name: "db-3-x", ServiceVersion: "3.1.0", ComponentVersion: "db", ProbePeriod: time.Minute, Switchover: true,
		},
		"metadata: {name: own}\nspec: {serviceVersion: 1.0.0, lifecycleActions: {roleProbe: {periodSeconds: 2}}}": {
			Name: "own", ServiceVersion: "1.0.0", ProbePeriod: 2 * time.Second,
		},
	} {
		definition, err := watch.Decode[definitionObject](parse(t, "kind: ComponentDefinition\n"+text))
		if got := definition.offers([]versionObject{versions}); err != nil || len(got) != 1 || !cmp.Equal(got[0], want, cmpopts.EquateEmpty(), cmp.AllowUnexported(want)) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestAPatternIsAPrefixOrAnExpression(t *testing.T) {
	names := []string{"mysql-8.0", "mysql-proxy", "other-mysql-8.0"}
	for pattern, want := range map[string][]string{
		"mysql": names[:2], "mysql-8.0": names[:1], `^mysql-\d`: names[:1], "proxy$": names[1:2], "mysql-(": nil,
	} {
		got := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !Pattern(pattern).MatchString(name) })
		if !slices.Equal(got, want) {
			t.Errorf("%s matches %q, want %q", pattern, got, want)
		}
	}
}

func TestVersionsAreThoseOfOneDefinitionInOrder(t *testing.T) {
	in08 := func(addon, component, version string) Definition {
		return Definition{Name: component + "-" + version, ServiceVersion: version, Parent: addon, Entry: component}
	}
	offers := []Definition{
		{Name: "db", ServiceVersion: "7.10.0"}, {Name: "db", ServiceVersion: "7.2.0"}, {Name: "db", ServiceVersion: "7.2.0"}, {Name: "proxy", ServiceVersion: "7.3.0"},
		in08("mysql", "mysql", "8.0.33"), in08("mysql", "mysql", "5.7.42"), in08("mysql", "proxy", "8.0.1"), in08("fork", "mysql", "8.0.30"),
	}
	for of, want := range map[int][]string{0: {"7.2.0", "7.10.0"}, 4: {"5.7.42", "8.0.33"}} {
		var got []string
		for _, offer := range Versions(offers, offers[of]) {
			got = append(got, offer.ServiceVersion)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the versions %q, want %q", offers[of].Name, got, want)
		}
	}
}
