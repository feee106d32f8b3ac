package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/powercut/powercut/internal/dashboard"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/usage"
)

// maxPages bounds the findings in the file of --html.
const maxPages = 100

// createPage makes the file of --html, so that a wrong name is refused before any work.
func createPage(path string) (*os.File, error) {
	f, err := os.Create(path)
	if err != nil {
		return nil, usage.Errorf("--html: %w", err)
	}
	return f, nil
}

// writePage fills and closes that file with the findings that are kept in dirs.
func writePage(f *os.File, dirs []string, notice string, stderr io.Writer) error {
	defer f.Close()
	if len(dirs) > maxPages {
		fmt.Fprintf(stderr, "%s has only the first %d of the %d findings\n", f.Name(), maxPages, len(dirs))
	}
	var all []*report.Kept
	for _, dir := range dirs[:min(len(dirs), maxPages)] {
		kept, err := report.Load(dir)
		if err != nil {
			return err
		}
		all = append(all, kept)
	}
	return errors.Join(dashboard.WriteFindings(f, notice, all...), f.Close())
}
