package kubeblocks

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

// supplyReferences makes sure that all that the Cluster refers to will be in a run's namespace.
// That namespace is new, so an object that the file lacks would leave the cluster stuck.
func (r *manifestReader) supplyReferences() error {
	spec := child(r.Cluster.Object, "spec")
	// Passwords come first, since a variable or a volume may use the same Secret.
	if err := visit(spec, "spec", "", r.supplyPassword); err != nil {
		return err
	}
	return visit(spec, "spec", "", r.checkReference)
}

// visit calls f with each object in a value, its path, and the name of the field that holds it or its list.
func visit(value any, path, field string, f func(fields object, path, field string) error) error {
	switch value := value.(type) {
	case object:
		// The keys of these maps are the user's own words, and userResourceRefs is dropped for 1.0.
		if slices.Contains([]string{"labels", "annotations", "variables", "userResourceRefs"}, field) {
			return nil
		}
		if err := f(value, path, field); err != nil {
			return err
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if err := visit(value[key], path+"."+key, key, f); err != nil {
				return err
			}
		}
	case array:
		for i, item := range value {
			if err := visit(item, fmt.Sprintf("%s[%d]", path, i), field, f); err != nil {
				return err
			}
		}
	}
	return nil
}

func textOf(fields object, name string) string {
	text, _ := fields[name].(string)
	return text
}

func (r *manifestReader) namespace() string {
	return cmp.Or(r.Cluster.GetNamespace(), metav1.NamespaceDefault)
}

// find returns an object of the file, or nil. It points the reference at the Cluster's namespace,
// since all companions are created beside the Cluster.
func (r *manifestReader) find(kind, name string, reference object) *unstructured.Unstructured {
	named := func(item *unstructured.Unstructured) bool { return item.GetKind() == kind && item.GetName() == name }
	if i := slices.IndexFunc(r.Owned, named); i >= 0 && !slices.ContainsFunc(r.Companions, named) {
		r.Companions = append(r.Companions, r.Owned[i])
	}
	i := slices.IndexFunc(r.Companions, named)
	if i < 0 {
		return nil
	}
	if reference["namespace"] != nil {
		reference["namespace"] = r.namespace()
	}
	return r.Companions[i]
}

// supplyPassword generates the Secret of a system account, since any password will do for a new database.
func (r *manifestReader) supplyPassword(account object, path, field string) error {
	reference, given := account["secretRef"].(object)
	if field != "systemAccounts" || !given || account["disabled"] == true {
		return nil
	}
	name, key := textOf(reference, "name"), cmp.Or(textOf(reference, "password"), "password")
	secret := r.find("Secret", name, reference)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return r.Refuse(path+".secretRef.name", "must be the name of a Secret: small letters, digits, dots and dashes")
	}
	if len(validation.IsConfigMapKey(key)) > 0 {
		return r.Refuse(path+".secretRef.password", "must be the name of a key in the Secret, not the password")
	}
	if secret == nil {
		secret = &unstructured.Unstructured{Object: object{"apiVersion": "v1", "kind": "Secret", "metadata": object{"name": name}}}
		r.Companions, r.generated = append(r.Companions, secret), append(r.generated, secret)
		r.Notef("the manifest lacks the Secret %s, so it is generated with a random password", name)
	}
	if slices.Contains(r.generated, secret) {
		child(secret.Object, "stringData")[key] = rand.Text()
	}
	return r.require("Secret", name, reference, path+".secretRef", key)
}

// require refuses a reference to an object that the file lacks, or to keys that the object lacks.
func (r *manifestReader) require(kind, name string, reference object, path string, keys ...string) error {
	item := r.find(kind, name, reference)
	switch {
	case name == "" || reference["optional"] == true:
		return nil
	case item == nil:
		return r.Refuse(path, `names the %s %.100q, which the file lacks; add it after a line "---"`, kind, name)
	}
	for _, listed := range entries(reference, "items") {
		keys = append(keys, textOf(listed, "key"))
	}
	for _, key := range keys {
		holds := func(field string) bool {
			values, _ := item.Object[field].(object)
			return values[key] != nil
		}
		// The key is not quoted, because people write the password itself into secretRef.password.
		if !slices.ContainsFunc([]string{"data", "stringData", "binaryData"}, holds) {
			return r.Refuse(path, "needs a key that the %s %s does not have; give that %s in the file, with every key that is used", kind, name, kind)
		}
	}
	return nil
}

func (r *manifestReader) checkReference(fields object, path, field string) error {
	name := textOf(fields, "name")
	switch field {
	case "secretKeyRef":
		return r.require("Secret", name, fields, path, textOf(fields, "key"))
	case "configMapKeyRef":
		return r.require("ConfigMap", name, fields, path, textOf(fields, "key"))
	case "secret":
		return r.require("Secret", cmp.Or(textOf(fields, "secretName"), name), fields, path)
	case "configMap":
		// Kubernetes puts this one into every namespace.
		if name != "kube-root-ca.crt" {
			return r.require("ConfigMap", name, fields, path)
		}
	case "issuer":
		if files, given := fields["secretRef"].(object); given && name == "UserProvided" {
			return r.require("Secret", textOf(files, "name"), files, path+".secretRef", textOf(files, "ca"), textOf(files, "cert"), textOf(files, "key"))
		}
	case "serviceRefs":
		return r.checkServiceReference(fields, path)
	case "componentSpecs", "template":
		account := textOf(fields, "serviceAccountName")
		if account != "" && account != "default" && r.find("ServiceAccount", account, nil) == nil {
			delete(fields, "serviceAccountName")
			r.Notef("the manifest lacks the ServiceAccount %s, so the operator makes its own", account)
		}
	}
	return nil
}

// checkServiceReference leaves a service in another namespace to the Kubernetes cluster, which may have it.
func (r *manifestReader) checkServiceReference(fields object, path string) error {
	descriptor := textOf(fields, "serviceDescriptor")
	if r.find("ServiceDescriptor", descriptor, fields) != nil || cmp.Or(textOf(fields, "namespace"), r.namespace()) != r.namespace() {
		return nil
	}
	selector, _ := fields["clusterServiceSelector"].(object)
	if other := cmp.Or(textOf(selector, "cluster"), textOf(fields, "cluster")); other != "" {
		return r.Refuse(path, "needs the Cluster %.100q, which a run's new namespace does not have; run it in another namespace, and name that here", other)
	}
	return r.require("ServiceDescriptor", descriptor, fields, path+".serviceDescriptor")
}
