// Package manual keeps the documents true to the code. Only tests use it.
//
// Its own tests write the reference of job keys and the third-party notices,
// and check the manual's links and the messages that it quotes.
package manual

import (
	"os"
	"path/filepath"
	"testing"
)

const updateVariable = "SLUICE_UPDATE"

// Command writes every generated page anew.
const Command = updateVariable + "=1 go test ./internal/cli ./internal/formula ./internal/manual -run IsCurrent"

// Notice follows the title of a generated page.
const Notice = "<!-- Generated from the code by: " + Command + " -->"

// Path takes a path from the root of the repository, and returns it as seen from a package directly under internal.
func Path(name string) string { return filepath.Join("../..", name) }

// Current fails the test unless the page holds the text. Under Command it writes the page.
func Current(t *testing.T, page, text string) {
	t.Helper()
	if os.Getenv(updateVariable) != "" {
		if err := os.WriteFile(Path(page), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	held, err := os.ReadFile(Path(page))
	if err != nil {
		t.Fatal(err)
	}
	if string(held) != text {
		t.Errorf("%s is stale; run %s", page, Command)
	}
}
