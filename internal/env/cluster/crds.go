package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/kube"
)

const downloadLimit = 5 * time.Minute

// CRDs is a set of CustomResourceDefinitions.
type CRDs []*unstructured.Unstructured

// ReadCRDs reads the definitions in files, folders of .yaml files and http(s) addresses.
func ReadCRDs(ctx context.Context, sources ...string) (CRDs, error) {
	var all CRDs
	for _, source := range sources {
		objects, err := ReadObjects(ctx, source)
		objects = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() != "CustomResourceDefinition" })
		if err == nil && len(objects) == 0 {
			err = fmt.Errorf("%s holds none", filepath.Base(source))
		}
		if err != nil {
			return nil, fmt.Errorf("read CRDs: %w", err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// ReadObjects reads the objects in a file, a folder of .yaml files or an http(s) address.
func ReadObjects(ctx context.Context, source string) ([]*unstructured.Unstructured, error) {
	if strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://") {
		return download(ctx, source)
	}
	paths := []string{source}
	if entries, err := os.ReadDir(source); err == nil {
		paths = nil
		for _, entry := range entries {
			if ext := filepath.Ext(entry.Name()); ext == ".yaml" || ext == ".yml" {
				paths = append(paths, filepath.Join(source, entry.Name()))
			}
		}
	}
	var all CRDs
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		objects, err := kube.Decode(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func download(ctx context.Context, address string) (CRDs, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: downloadLimit}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", request.URL.Redacted(), response.Status)
	}
	return kube.Decode(response.Body)
}

// Install creates the definitions that are missing, and replaces the operator's own where
// they differ. Others, such as the snapshot API's, may belong to the cluster and are kept.
func (crds CRDs) Install(ctx context.Context, client *kube.Client) error {
	for _, crd := range crds {
		if err := installCRD(ctx, client, crd); err != nil {
			return fmt.Errorf("install CRD %s: %w", crd.GetName(), err)
		}
	}
	return kube.Await(ctx, time.Minute, func(ctx context.Context) error {
		for _, crd := range crds {
			if err := served(ctx, client, crd); err != nil {
				return fmt.Errorf("CRD %s is not served: %w", crd.GetName(), err)
			}
		}
		return nil
	})
}

// installCRD does not use apply, for which these objects are too large.
func installCRD(ctx context.Context, client *kube.Client, crd *unstructured.Unstructured) error {
	data, err := crd.MarshalJSON()
	if err != nil {
		return err
	}
	crd = crd.DeepCopy()
	inputs := fmt.Sprintf("%.16x", sha256.Sum256(data))
	if err := unstructured.SetNestedField(crd.Object, inputs, "metadata", "labels", inputsLabel); err != nil {
		return err
	}
	current, err := client.Resource(crd).Get(ctx, crd.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = client.Resource(crd).Create(ctx, crd, metav1.CreateOptions{})
	case err == nil && strings.HasSuffix(crd.GetName(), ".kubeblocks.io") && current.GetLabels()[inputsLabel] != inputs:
		crd.SetResourceVersion(current.GetResourceVersion())
		_, err = client.Resource(crd).Update(ctx, crd, metav1.UpdateOptions{})
	}
	return err
}

// served asks discovery, which lists a resource only once its definition is established.
func served(ctx context.Context, client *kube.Client, crd *unstructured.Unstructured) error {
	plural, group, _ := strings.Cut(crd.GetName(), ".")
	var versions metav1.APIGroup
	rest := client.Discovery().RESTClient()
	if err := rest.Get().AbsPath("/apis", group).Do(ctx).Into(&versions); err != nil {
		return err
	}
	for _, version := range versions.Versions {
		var list metav1.APIResourceList
		if err := rest.Get().AbsPath("/apis", version.GroupVersion).Do(ctx).Into(&list); err != nil {
			return err
		}
		if slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == plural }) {
			return nil
		}
	}
	return fmt.Errorf("group %s does not list it", group)
}
