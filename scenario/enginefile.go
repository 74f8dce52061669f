package scenario

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

// EngineFile is an engine that a file describes. It is not registered, and goes with its scenario.
type EngineFile struct {
	Engine engines.Engine
	// Text is the file's content, without its comments.
	Text string
}

// LoadEngineFile reads an engine file.
func LoadEngineFile(path string) (*EngineFile, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the engine file: %w", err)
	}
	engine, err := engines.Parse(path, data)
	if err != nil {
		return nil, err
	}
	root, err := yamlfile.Document(data)
	if err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(bare(root))
	return &EngineFile{engine, string(text)}, err
}

func inlineEngine(n *yaml.Node) (*EngineFile, error) {
	text, err := yaml.Marshal(bare(n))
	if err != nil {
		return nil, err
	}
	engine, err := engines.Parse(engineKey, text)
	return &EngineFile{engine, string(text)}, err
}

// bare copies a node without its comments and anchors, so that it can be written inside another file.
func bare(n *yaml.Node) *yaml.Node {
	copied := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value}
	switch {
	case yamlfile.IsNull(n):
		copied.Value = "null"
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		copied.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		copied.Content = append(copied.Content, bare(child))
	}
	return copied
}
