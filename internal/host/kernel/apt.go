package kernel

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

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

// newApt takes the lines of a sources.list, or none for the machine's own.
func newApt(dir string, sources []string) (apt, error) {
	if err := os.MkdirAll(filepath.Join(dir, "lists/partial"), 0o755); err != nil {
		return apt{}, err
	}
	settings := aptSettings
	if len(sources) > 0 {
		list := strings.Join(sources, "\n") + "\n"
		if err := os.WriteFile(filepath.Join(dir, "sources.list"), []byte(list), 0o644); err != nil {
			return apt{}, err
		}
		settings += aptOwnSources
	}
	return apt{dir}, os.WriteFile(filepath.Join(dir, "apt.conf"), fmt.Appendf(nil, settings, dir), 0o644)
}

// kernelPackages fetches the lists and returns each version of the image and source packages in them.
// If a source fails or is badly signed, the packages of the others come with the error.
func (a apt) kernelPackages(ctx context.Context) ([]debPackage, error) {
	_, updateErr := output(a.command(ctx, "apt-get", "update"), "apt")
	out, err := output(a.command(ctx, "apt-cache", "pkgnames", "linux-"), "apt")
	names := slices.DeleteFunc(strings.Fields(string(out)), func(name string) bool {
		return !strings.HasPrefix(name, imagePrefix) && !strings.HasPrefix(name, sourcePrefix)
	})
	if len(names) == 0 {
		return nil, cmp.Or(updateErr, err)
	}
	out, err = output(a.command(ctx, "apt-cache", append([]string{"madison"}, names...)...), "apt")
	if err != nil {
		return nil, err
	}
	var packages []debPackage
	for line := range strings.Lines(string(out)) {
		// NAME | VERSION | URL SUITE/COMPONENT ARCHITECTURE Packages
		if words := strings.Fields(line); len(words) > 4 && words[len(words)-1] == "Packages" {
			packages = append(packages, debPackage{name: words[0], version: words[2]})
		}
	}
	if updateErr != nil && onlyAbsentSuites(updateErr.Error()) {
		updateErr = nil
	}
	return packages, updateErr
}

// onlyAbsentSuites reports whether apt's only complaints are of suites that the mirror does not carry.
func onlyAbsentSuites(message string) bool {
	absent := strings.Count(message, "does not have a Release file.")
	return absent > 0 && absent == strings.Count(message, "E: ")
}

// repositories returns the addresses of the sources that answered, by the label in their Release files.
func (a apt) repositories(ctx context.Context) (map[string]string, error) {
	out, err := output(a.command(ctx, "apt-get", "indextargets", "--format", "$(REPO_URI) $(LABEL)"), "apt")
	byLabel := map[string]string{}
	for line := range strings.Lines(string(out)) {
		if address, label, _ := strings.Cut(strings.TrimSpace(line), " "); byLabel[label] == "" {
			byLabel[label] = address
		}
	}
	return byLabel, err
}

// has reports whether the lists have a package.
func (a apt) has(ctx context.Context, p debPackage) (bool, error) {
	out, err := output(a.command(ctx, "apt-cache", "madison", p.name), "apt")
	words := strings.Fields(string(out))
	return slices.Contains(words, p.name) && (p.version == "" || slices.Contains(words, p.version)), err
}

// download returns a package's file and its Depends field.
func (a apt) download(ctx context.Context, p debPackage) (deb, depends string, err error) {
	cmd := a.command(ctx, "apt-get", "download", p.String())
	cmd.Dir, err = os.MkdirTemp(a.dir, "download-")
	if err != nil {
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
		return "", "", fmt.Errorf("apt-get download %s left %d files, not one", p, len(files))
	}
	deb = filepath.Join(cmd.Dir, files[0].Name())
	field, err := output(exec.CommandContext(ctx, "dpkg-deb", "--field", deb, "Depends"), "dpkg")
	return deb, string(field), err
}

func (a apt) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, append([]string{"-q", "-c", filepath.Join(a.dir, "apt.conf")}, args...)...)
	// cache.ProgramError recognises a full disk by the English message.
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	// apt downloads in child processes, which must stop with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}
