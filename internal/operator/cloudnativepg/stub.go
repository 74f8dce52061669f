package cloudnativepg

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/scenario"
)

// ReadManifest is temporary: delete this file when the real one arrives.
func ReadManifest([]*unstructured.Unstructured) (*scenario.Manifest, error) {
	return nil, errors.New("a Cluster of CloudNativePG cannot be read yet")
}
