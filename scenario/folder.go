package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/internal/yamlfile"
)

// Find lists the scenario files under a folder, in the order of their paths. A YAML file is taken
// for a scenario unless a scenario names it, or it is clearly something else. So a scenario with
// a mistake is listed, and Load then reports the mistake. Others lists what was passed over
// although no scenario names it.
func Find(dir string) (scenarios, others []string, err error) {
	paths, err := yamlFiles(dir, nil)
	if err != nil {
		return nil, nil, err
	}
	var named []os.FileInfo
	var candidates []string
	for _, path := range paths {
		data, err := yamlfile.ReadFile(path)
		if err != nil {
			return nil, nil, err
		}
		docs, _ := yamlfile.Documents(data)
		if isEngineFile(docs) || isOtherInput(docs) {
			others = append(others, path)
			continue
		}
		candidates = append(candidates, path)
		for _, doc := range docs {
			named = append(named, filesOf(doc.Content[0], path)...)
		}
	}
	isNamed := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && slices.ContainsFunc(named, func(other os.FileInfo) bool { return os.SameFile(info, other) })
	}
	// A file that names others is a scenario even if it is named itself, as by a slip in its own path.
	scenarios = slices.DeleteFunc(candidates, func(path string) bool { return isNamed(path) && !namesFiles(path) })
	return scenarios, slices.DeleteFunc(others, isNamed), nil
}

// filesOf returns the files that the scenario at path names, as far as they exist.
func filesOf(root *yaml.Node, path string) []os.FileInfo {
	var files []os.FileInfo
	for _, n := range namedFiles(root) {
		var named string
		if pathIn(filepath.Dir(path), &named).Read(n, "") != nil {
			continue
		}
		if info, err := os.Stat(named); err == nil {
			files = append(files, info)
		}
	}
	return files
}

func namesFiles(path string) bool {
	data, _ := yamlfile.ReadFile(path)
	root, _ := yamlfile.Document(data)
	return root != nil && len(namedFiles(root)) > 0
}

// isEngineFile reports whether a file has the components of an engine, and does not name an engine as a scenario does.
func isEngineFile(docs []*yaml.Node) bool {
	has := func(field string) bool { return yamlfile.Child(docs[0].Content[0], field) != nil }
	return len(docs) == 1 && has("components") && !slices.ContainsFunc([]string{engineKey, engineFileKey, clusterKey, clusterFileKey}, has)
}

// isOtherInput reports whether a file holds only Kubernetes objects, rows of a matrix or known failures.
func isOtherInput(docs []*yaml.Node) bool {
	for _, doc := range docs {
		root := doc.Content[0]
		marks := []string{"apiVersion"}
		if root.Kind == yaml.SequenceNode {
			marks = append(marks, "link", engineKey, engineFileKey, clusterFileKey, "scenario")
		}
		for _, item := range yamlfile.ItemsOf(root) {
			has := func(field string) bool { return yamlfile.Child(item, field) != nil }
			if has("steps") || !slices.ContainsFunc(marks, has) {
				return false
			}
		}
	}
	return len(docs) > 0
}

// yamlFiles follows links, because a mounted ConfigMap consists of them. It leaves out hidden
// files, and the folders of runs. Above holds the folders that lead to dir.
func yamlFiles(dir string, above []os.FileInfo) ([]string, error) {
	own, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	_, noRun := os.Stat(filepath.Join(dir, "run.json"))
	if len(above) > 0 && noRun == nil || slices.ContainsFunc(above, func(other os.FileInfo) bool { return os.SameFile(own, other) }) {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		isYAML := slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
		switch info, err := os.Stat(path); {
		case strings.HasPrefix(entry.Name(), "."):
		case err == nil && info.IsDir():
			below, err := yamlFiles(path, append(above, own))
			if err != nil {
				return nil, err
			}
			paths = append(paths, below...)
		case !isYAML:
		case err != nil:
			return nil, err
		case !info.Mode().IsRegular():
			return nil, fmt.Errorf("%s is not a regular file", path)
		default:
			paths = append(paths, path)
		}
	}
	return paths, nil
}
