package specs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

const kernelFile = "kernel.config"

var (
	kernelOption = regexp.MustCompile(`^CONFIG_\w+=(?:[ymn]|-?\d+|0x[[:xdigit:]]+|"[^"\\\n]*")$`)
	unsetOption  = regexp.MustCompile(`^# (CONFIG_\w+) is not set$`)
	sourceFolder = regexp.MustCompile(`^\w[\w-]*(/\w[\w-]*)*$`)
)

// KernelConfig is what a kernel that is built for a file system needs.
type KernelConfig struct {
	Options []string // CONFIG_NAME=VALUE each; of two with one name, the later counts
	Cover   []string // the folders of the kernel's source that KCOV measures
}

// Kernel returns the spec's kernel.config, which is empty if it has none.
func (s *Spec) Kernel() KernelConfig {
	return KernelConfig{Options: slices.Clone(s.kernel.Options), Cover: slices.Clone(s.kernel.Cover)}
}

// Add reads one line of a Kconfig fragment, in which "# cover: FOLDER…" names folders to measure.
func (c *KernelConfig) Add(line string) error {
	line = strings.TrimSpace(line)
	if folders, ok := strings.CutPrefix(line, "# cover:"); ok {
		for folder := range strings.FieldsSeq(folders) {
			folder = strings.TrimSuffix(folder, "/")
			if !sourceFolder.MatchString(folder) {
				return fmt.Errorf("%q is not a folder of the kernel's source, such as fs/NAME", folder)
			}
			c.Cover = append(c.Cover, folder)
		}
		return nil
	}
	switch unset := unsetOption.FindStringSubmatch(line); {
	case unset != nil:
		c.Options = append(c.Options, unset[1]+"=n")
	case kernelOption.MatchString(line):
		c.Options = append(c.Options, line)
	case line != "" && line[0] != '#':
		return fmt.Errorf("%q is not a kernel option: "+
			"write CONFIG_NAME= and then y, m, n, a number or a quoted text", line)
	}
	return nil
}

func (c *KernelConfig) addAll(file, text string) error {
	for i, line := range strings.Split(text, "\n") {
		if err := c.Add(line); err != nil {
			return &workload.Error{File: file, Line: i + 1, Cause: err}
		}
	}
	return nil
}
