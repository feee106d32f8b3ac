package verifier

import (
	"regexp"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs"
)

const errorLinePrefix = "the kernel logs: "

// A headline is the first line of one kind of kernel report.
type headline struct {
	pattern *regexp.Regexp
	title   string // a template of the pattern's groups
	// located says that the title lacks a place, which the trace then gives.
	located bool
}

const function = `([A-Za-z_]\w*)(?:\.[\w.]+)?\+0x`

var (
	headlines = []headline{
		{regexp.MustCompile(`^BUG: (K[A-Z]+): ([a-z -]+?) in ` + function), "$1: $2 in $3", false},
		{regexp.MustCompile(`^UBSAN: ([a-z -]+) in (?:\S*/)?([^/: ]+)`), "UBSAN: $1 in $2", false},
		{regexp.MustCompile(`^WARNING: .*? at .*?` + function), "WARNING in $1", false},
		{regexp.MustCompile(`^WARNING: (possible [a-zA-Z -]+?|inconsistent lock state|suspicious RCU usage|bad unlock balance|held lock freed|.*lock held when returning to user space)(?: detected)?!?$`), "lockdep: $1", true},
		{regexp.MustCompile(`^BUG: (kernel NULL pointer dereference|unable to handle page fault|sleeping function called from invalid context|scheduling while atomic|Bad page state|Bad page map|Dentry|TASK stack guard page was hit|spinlock [a-z ]+?)(?:[,: ]|$)`), "BUG: $1", true},
		{regexp.MustCompile(`^BUG \S+ \(.*\): ([A-Za-z ]+?)(?: in | on |$)`), "slab: $1", false},
		{regexp.MustCompile(`^kernel BUG at `), "kernel BUG", true},
		{regexp.MustCompile(`^(?:Oops: )?(general protection fault|divide error|invalid opcode|stack segment|double fault)`), "$1", true},
		{regexp.MustCompile(`^watchdog: BUG: soft lockup`), "soft lockup", true},
		{regexp.MustCompile(`^INFO: task .* blocked for more than`), "task hung", true},
		{regexp.MustCompile(`^rcu: INFO: rcu_\w+ (?:self-)?detected stall`), "RCU stall", true},
		{regexp.MustCompile(`^VFS: Busy inodes after unmount`), "busy inodes after unmount", false},
		{regexp.MustCompile(`^BUG: ([A-Za-z_ -]+[A-Za-z])`), "BUG: $1", true},
		{regexp.MustCompile(`^Kernel panic - not syncing: ([^(:!]*[^(:! ])`), "panic: $1", false},
	}
	frame = regexp.MustCompile(`^(?:RIP: \w+:| +)` + function)
	// plumbing matches the frames of code that reports a fault, waits, or merely was handed a bad argument.
	plumbing = regexp.MustCompile(`^_*(dump_|show_|print_|report_|panic|warn|die|oops_|exc_|asm_|do_trap|do_error|handle_|page_fault|bad_page|` +
		`k[a-z]san_|ubsan_|lockdep_|lock_acquire|lock_release|check_|validate_chain|mark_lock|might_|schedule|io_schedule|switch_to|` +
		`raw_spin|mutex_|rwsem_|down_|wait_|mem(cpy|set|move|cmp)|list_\w+_report|assfail|asswarn|assertfail)`)

	deviceName = regexp.MustCompile(` ?\((?:device )?vd[a-z]\b[^)]*\)|\bvd[a-z]\b(?:-\d+)?|comm \S+: |/dev/`)
	quoted     = regexp.MustCompile(`'[^' ]*'|"[^"]*"`)
	number     = regexp.MustCompile(`\b(?:0x[0-9a-fA-F]+|[0-9a-f]*\d[0-9a-f]*)\b`)
	numbers    = regexp.MustCompile(`N(?:[ ,/+-]+N\b)+`)
)

// KernelReports turns the oopses, warnings and sanitizer reports in a kernel log into
// findings. If there are none, the first of the file system's own error lines becomes one.
func KernelReports(log []string, profile *specs.Profile) []Finding {
	var findings []Finding
	for i := 0; i < len(log); i++ {
		title, ok := reportTitle(log[i:])
		if !ok {
			continue
		}
		length := slices.IndexFunc(log[i:], func(line string) bool { return strings.HasPrefix(line, "---[ end trace") })
		if length < 0 {
			length = len(log) - i
		}
		// The line before often has the assertion or the error that set it off.
		finding := Finding{Level: specs.Bug, Kind: KernelReport, Title: title, Words: excerpt(log[max(i-3, 0) : i+length])}
		// The panic after an oops is no news.
		if len(findings) == 0 || !strings.HasPrefix(title, "panic: ") && findings[len(findings)-1].Title != title {
			findings = append(findings, finding)
		}
		i += length
	}
	if line := firstErrorLine(log, profile); len(findings) == 0 && line != "" {
		findings = append(findings, Finding{Level: specs.Bug, Kind: KernelReport, Title: errorLinePrefix + stable(line), Words: excerpt(log)})
	}
	return findings
}

// reportTitle returns the title of the report that starts at the first of lines, if one does.
func reportTitle(lines []string) (string, bool) {
	for _, h := range headlines {
		match := h.pattern.FindStringSubmatchIndex(lines[0])
		if match == nil {
			continue
		}
		title := string(h.pattern.ExpandString(nil, h.title, lines[0], match))
		for _, line := range excerpt(lines) {
			if f := frame.FindStringSubmatch(line); h.located && f != nil && !plumbing.MatchString(f[1]) {
				return title + " in " + f[1], true
			}
		}
		return title, true
	}
	return "", false
}

func firstErrorLine(log []string, profile *specs.Profile) string {
	for _, line := range log {
		if matchesAny(profile.Errors, line) && !matchesAny(profile.Harmless, line) {
			return line
		}
	}
	return ""
}

func matchesAny(patterns []*regexp.Regexp, line string) bool {
	return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(line) })
}

// stable takes out of a message what differs between two occurrences of one cause.
func stable(line string) string {
	line = quoted.ReplaceAllString(deviceName.ReplaceAllString(line, ""), "NAME")
	line = numbers.ReplaceAllString(number.ReplaceAllString(line, "N"), "N")
	words := []rune(strings.Join(strings.Fields(line), " "))
	return strings.TrimRight(string(words[:min(len(words), 120)]), " .:")
}
