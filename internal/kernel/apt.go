package kernel

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// debianKeyring is needed to fetch a kernel that the machine's own apt sources lack.
const debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

// archive is a place to look for packages.
type archive struct {
	title   string
	sources []string // "URL suite component" each; none means the machine's own
	keyring string   // that signs sources
}

func standardArchives() []archive {
	return []archive{
		{title: "this machine's apt sources"},
		{title: "Debian's archive", keyring: debianKeyring, sources: []string{
			"http://deb.debian.org/debian bookworm main",
			"http://deb.debian.org/debian-security bookworm-security main",
			"http://deb.debian.org/debian trixie main",
			"http://deb.debian.org/debian-security trixie-security main",
		}},
	}
}

// apt runs the machine's apt, with its proxy and other settings, on package lists of its
// own. So it needs no root, and does not depend on how old the machine's lists are.
type apt struct{ dir string }

// The hooks that are cleared would work on the machine's state, not on ours.
const aptSettings = `#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Update::Post-Invoke-Stats;
#clear APT::Architectures;
APT::Architecture "amd64";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
Acquire::IndexTargets::deb::DEP-11-icons-small::DefaultEnabled "false";
Acquire::IndexTargets::deb::DEP-11-icons::DefaultEnabled "false";
Acquire::IndexTargets::deb::CNF::DefaultEnabled "false";
Dir::State::lists "%[1]s/lists";
Dir::State::status "/dev/null";
Dir::Cache "%[1]s";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "";
`

const aptOwnSources = `Dir::Etc::sourcelist "%[1]s/sources.list";
Dir::Etc::sourceparts "/dev/null";
`

func newApt(dir string, from archive) (apt, error) {
	if err := os.MkdirAll(filepath.Join(dir, "lists/partial"), 0o755); err != nil {
		return apt{}, err
	}
	settings := aptSettings
	if len(from.sources) > 0 {
		if !exists(from.keyring) {
			return apt{}, fmt.Errorf("%s is missing; install it with: sudo apt-get install debian-archive-keyring", from.keyring)
		}
		var list strings.Builder
		for _, source := range from.sources {
			fmt.Fprintf(&list, "deb [signed-by=%s] %s\n", from.keyring, source)
		}
		if err := os.WriteFile(filepath.Join(dir, "sources.list"), []byte(list.String()), 0o644); err != nil {
			return apt{}, err
		}
		settings += aptOwnSources
	}
	return apt{dir}, os.WriteFile(filepath.Join(dir, "apt.conf"), fmt.Appendf(nil, settings, dir), 0o644)
}

// packages fetches the lists and returns the names in them that start with prefix. A source
// that fails or is badly signed is left out; that is an error only if no name remains.
func (a apt) packages(ctx context.Context, prefix string) ([]string, error) {
	_, updateErr := output(a.command(ctx, "apt-get", "update"), "apt")
	out, err := output(a.command(ctx, "apt-cache", "pkgnames", prefix), "apt")
	names := strings.Fields(string(out))
	if len(names) == 0 && updateErr != nil {
		return nil, updateErr
	}
	return names, err
}

// download returns a package's file and its Depends field.
func (a apt) download(ctx context.Context, name string) (deb, depends string, err error) {
	cmd := a.command(ctx, "apt-get", "download", name)
	if cmd.Dir, err = os.MkdirTemp(a.dir, "download-"); err != nil {
		return "", "", err
	}
	if _, err := output(cmd, "apt"); err != nil {
		return "", "", err
	}
	files, err := os.ReadDir(cmd.Dir)
	if err != nil {
		return "", "", err
	}
	if len(files) != 1 {
		return "", "", fmt.Errorf("apt-get download %s left %d files, not one", name, len(files))
	}
	deb = filepath.Join(cmd.Dir, files[0].Name())
	field, err := output(exec.CommandContext(ctx, "dpkg-deb", "--field", deb, "Depends"), "dpkg")
	return deb, string(field), err
}

func (a apt) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, append([]string{"-q", "-c", filepath.Join(a.dir, "apt.conf")}, args...)...)
	// The cache recognises a full disk by the English message.
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	// apt downloads in child processes, which must stop with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}
