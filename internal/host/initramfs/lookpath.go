package initramfs

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// NotFoundError says that the host lacks a program. It is an exec.ErrNotFound.
type NotFoundError struct{ Program string }

func (e *NotFoundError) Error() string {
	if strings.Contains(e.Program, "/") {
		return fmt.Sprintf("%s is not an executable file", e.Program)
	}
	return fmt.Sprintf("the program %s is not in $PATH, /usr/sbin or /sbin", e.Program)
}

func (e *NotFoundError) Unwrap() error { return exec.ErrNotFound }

// LookPath returns the absolute path of a program. Beyond $PATH it tries the
// folders of mkfs and fsck, which Debian leaves out of an ordinary user's.
func LookPath(program string) (string, error) {
	candidates := []string{program}
	if !strings.Contains(program, "/") {
		candidates = append(candidates, "/usr/sbin/"+program, "/sbin/"+program)
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", &NotFoundError{Program: program}
}
