package repro

import (
	"fmt"
	"strings"

	"github.com/powercut/powercut/specs"
)

// await writes a function that waits for background work. It follows internal/guest/agent/background.go call for call.
func (p *program) await(function string, all []specs.Background) {
	p.line("static void %s(void)\n{", function)
	for _, work := range all {
		p.line("\t/* Wait for %s. */", comment(work.Name))
		if work.While == nil {
			p.line("\t%s;", issue(work.Call))
			continue
		}
		size := work.While.Size
		if work.While.Text {
			size = 1 // a text is empty if its first byte is 0
		}
		p.line("\twhile (%s >= 0 &&\n\t       work_is_left(%d, %d) &&", issue(work.While), work.While.Offset, size)
		p.line("\t       %s >= 0)\n\t\tcontinue;", issue(work.Call))
	}
	p.line("}\n")
}

// issue spells a query's ioctl, with the bytes of its argument that are not zero.
func issue(q *specs.Query) string {
	if len(q.Argument) == 0 {
		return fmt.Sprintf("issue(%#x, (const void *)%#xUL, 0)", q.Request, q.Value)
	}
	var bytes []string
	for i, b := range q.Argument {
		if b != 0 || i == 0 {
			bytes = append(bytes, fmt.Sprintf("[%d] = %#x", i, b))
		}
	}
	size := len(q.Argument)
	return fmt.Sprintf("issue(%#x, (const unsigned char[%d]){ %s }, %[2]d)", q.Request, size, strings.Join(bytes, ", "))
}
