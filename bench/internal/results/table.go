package results

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// Table is a Markdown table under a heading.
type Table struct {
	Title   string
	Columns []string
	rows    [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.rows = append(t.rows, cells) }

// Print writes nothing for a table with no rows.
func (t *Table) Print(w io.Writer) {
	if len(t.rows) == 0 {
		return
	}
	fmt.Fprintf(w, "## %s\n\n", t.Title)
	printRow(w, t.Columns)
	fmt.Fprintln(w, strings.Repeat("| --- ", len(t.Columns))+"|")
	for _, row := range t.rows {
		printRow(w, row)
	}
	fmt.Fprintln(w)
}

func printRow(w io.Writer, cells []string) {
	escape := strings.NewReplacer("|", `\|`, "\n", " ")
	for _, cell := range cells {
		fmt.Fprintf(w, "| %s ", escape.Replace(cell))
	}
	fmt.Fprintln(w, "|")
}

// Figure spells a number with some decimals, or a dash if there is no number.
func Figure(value float64, decimals int) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return "-"
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}
