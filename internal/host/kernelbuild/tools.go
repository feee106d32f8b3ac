package kernelbuild

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// checkTools names all that the kernel's build needs and this machine lacks.
func checkTools(ctx context.Context) error {
	var missing []string
	for _, tool := range []struct{ program, pkg string }{
		{"make", "make"}, {"gcc", "gcc"}, {"ld", "binutils"}, {"flex", "flex"}, {"bison", "bison"},
		{"bc", "bc"}, {"perl", "perl"}, {"tar", "tar"}, {"gzip", "gzip"}, {"xz", "xz-utils"},
	} {
		if _, err := exec.LookPath(tool.program); err != nil {
			missing = append(missing, tool.pkg)
		}
	}
	if exec.CommandContext(ctx, "gcc", "-E", "-include", "gelf.h", "-x", "c", "/dev/null").Run() != nil {
		missing = append(missing, "libelf-dev")
	}
	if len(missing) > 0 {
		return fmt.Errorf("tools for building a kernel are missing: sudo apt-get install %s",
			strings.Join(missing, " "))
	}
	return nil
}
