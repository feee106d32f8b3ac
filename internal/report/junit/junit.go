// Package junit writes the JUnit XML that CI systems show, in memory that does not grow with the number of cases.
package junit

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
)

// Outcome says how a Case ended. Its value is the XML element.
type Outcome string

// The outcomes.
const (
	Passed  Outcome = ""
	Failure Outcome = "failure" // the thing under test is wrong
	Error   Outcome = "error"   // the test could not tell
	Skipped Outcome = "skipped"
)

// Case is one test. Its strings may hold any bytes: those that XML forbids become U+FFFD.
type Case struct {
	Name    string
	Seconds float64
	Outcome Outcome
	Message string // one line
	Text    string
}

// Writer writes one suite.
// Since its totals come first, the cases wait in a temporary file. It is safe for concurrent use.
type Writer struct {
	to    io.Writer
	suite string

	mu      sync.Mutex
	spool   *os.File
	cases   *bufio.Writer // keeps its first error for Close
	counts  map[Outcome]int
	seconds float64
}

// NewWriter starts a suite, of which nothing reaches to before Close.
func NewWriter(to io.Writer, suite string) (*Writer, error) {
	spool, err := os.CreateTemp("", "powercut-junit")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(spool.Name()); err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	return &Writer{to: to, suite: escaped(suite), spool: spool, cases: bufio.NewWriter(spool),
		counts: map[Outcome]int{}}, nil
}

func escaped(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text)) // a Builder does not fail
	return b.String()
}

// Add appends a case. Close reports any error.
func (w *Writer) Add(c Case) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts[c.Outcome]++
	w.seconds += c.Seconds
	fmt.Fprintf(w.cases, `<testcase classname="%s" name="%s" time="%.3f">`, w.suite, escaped(c.Name), c.Seconds)
	if c.Outcome != Passed {
		fmt.Fprintf(w.cases, `<%[1]s message="%[2]s">%[3]s</%[1]s>`, c.Outcome, escaped(c.Message), escaped(c.Text))
	} else if c.Text != "" {
		fmt.Fprintf(w.cases, "<system-out>%s</system-out>", escaped(c.Text))
	}
	fmt.Fprintln(w.cases, "</testcase>")
}

// Close writes the document.
func (w *Writer) Close() error {
	defer w.spool.Close()
	fmt.Fprint(w.cases, "</testsuite>\n</testsuites>\n")
	if err := w.cases.Flush(); err != nil {
		return err
	}
	if _, err := w.spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	n := w.counts
	head := fmt.Sprintf("%s<testsuites>\n<testsuite name=\"%s\" tests=\"%d\" failures=\"%d\" errors=\"%d\" "+
		"skipped=\"%d\" time=\"%.3f\">\n",
		xml.Header, w.suite, n[Passed]+n[Failure]+n[Error]+n[Skipped], n[Failure], n[Error], n[Skipped], w.seconds)
	_, err := io.Copy(w.to, io.MultiReader(strings.NewReader(head), w.spool))
	return err
}
