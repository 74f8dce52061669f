// The check "leftovers" finds a deletion that leaves what its policy removes, or removes what its policy keeps.

package checks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/history"
)

// remainingPod is the condition of a pod that should not exist. It is a leftover if the cluster
// should be gone. Otherwise, stopping the cluster had no effect.
func remainingPod(pod *history.Pod, goal history.State) condition {
	c := newCondition(NoEffect, "", "pod "+pod.Name+" still exists")
	if goal == history.Gone {
		c.check = Leftovers
	}
	return c
}

// takeInventory makes an inventory the step's proof, which holds if the policy was followed.
func takeInventory(v *view, inventory history.Inventory, at history.Time) {
	s := v.step
	s.inventory = &inventory
	s.noteProgress(at, "inventory", len(inventory.After))
	keeps := func(ref history.Ref) bool {
		return slices.Contains(inventory.Keeps, ref.Kind) || slices.Contains(inventory.Spares, ref)
	}
	left := describeEach(slices.DeleteFunc(slices.Clone(inventory.After), keeps), refName)
	toKeep := filter(inventory.Before, keeps)
	removed := describeEach(filter(toKeep, func(ref history.Ref) bool { return !slices.Contains(inventory.After, ref) }), refName)
	var faults []string
	if len(left) > 0 {
		faults = append(faults, "left behind "+some(left, ", "))
	}
	if len(removed) > 0 {
		faults = append(faults, "removed what it should keep: "+some(removed, ", "))
	}
	text := strings.Join(faults, ", and ")
	if text == "" {
		text = fmt.Sprintf("removed %s and kept %d", plural(len(inventory.Before)-len(toKeep), "object"), len(toKeep))
	}
	s.prove(history.Proof{Holds: len(faults) == 0, Text: "deletion under policy " + inventory.Policy + " " + text}, at)
}
