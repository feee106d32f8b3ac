package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// mirrorVariable names a Debian mirror, in place of the one in the machine's apt sources.
const mirrorVariable = "POWERCUT_MIRROR"

// publicMirror serves a machine that has no Debian mirror of its own, such as one that runs Ubuntu.
const publicMirror = "http://deb.debian.org/debian"

// debianKeyring signs Debian's suites.
const debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

// An archive is a place to look for packages: the machine's apt sources, or some of Debian's suites.
type archive int

// The archives, in the order in which a package is looked for.
const (
	machineSources archive = iota
	stableSuites
	olderSuites
	newerSuites
)

func allArchives() []archive {
	return []archive{machineSources, stableSuites, olderSuites, newerSuites}
}

// suites returns the archive's suites. It prefers names such as "stable" to code names, which go out of date.
func (a archive) suites() []string {
	switch a {
	case stableSuites:
		return []string{"stable", "stable-security"}
	case olderSuites:
		return []string{"oldstable", "oldstable-security", "oldstable-backports", "oldoldstable", "bullseye-security"}
	case newerSuites:
		return []string{"stable-backports", "testing", "unstable", "experimental"}
	default:
		return nil
	}
}

func (a archive) String() string {
	if a == machineSources {
		return "this machine's apt sources"
	}
	return "Debian's " + strings.Join(a.suites(), ", ")
}

// A listing has the kernel packages of one archive.
type listing struct {
	apt      apt
	packages []debPackage
	gap      error // why packages may be incomplete
}

// A catalog finds packages. It fetches an archive's lists when they are first needed, into a scratch folder.
type catalog struct {
	scratch  string
	listings map[archive]listing
}

// withCatalog calls use with a catalog whose files last for the call, in a new folder inside dir.
func withCatalog(dir string, use func(*catalog) error) error {
	scratch, err := os.MkdirTemp(dir, "powercut-apt-")
	if err != nil {
		return err
	}
	err = use(&catalog{scratch: scratch, listings: map[archive]listing{}})
	return errors.Join(err, os.RemoveAll(scratch))
}

var errNotListed = errors.New("not in the package lists")

// find returns the newest package that fits the query, and the apt that can download it.
// The error is errNotListed only if all of Debian's suites could be read.
func (c *catalog) find(ctx context.Context, q query) (debPackage, apt, error) {
	var best debPackage
	var from apt
	var gaps []error
	incomplete := false
	for _, a := range q.archives() {
		l := c.list(ctx, a)
		if ctx.Err() != nil {
			return debPackage{}, apt{}, context.Cause(ctx)
		}
		if l.gap != nil {
			gaps = append(gaps, fmt.Errorf("%s: %w", a, l.gap))
		}
		// A machine often has a broken source that has nothing to do with kernels.
		incomplete = incomplete || l.gap != nil && a != machineSources
		for _, p := range l.packages {
			if q.fits(p) && (best.name == "" || comparePackages(p, best) > 0) {
				best, from = p, l.apt
			}
		}
		if best.name != "" && q.takesFirst() {
			break
		}
	}
	switch {
	case incomplete && (best.name == "" || q.text == newest): // the newest may be in a list that could not be read
		return debPackage{}, apt{}, errors.Join(gaps...)
	case best.name == "":
		return debPackage{}, apt{}, errNotListed
	case best.name == q.text:
		best.version = "" // apt chooses, by the machine's preferences
	}
	return best, from, nil
}

// series lists the versions of Linux, such as 6.1, of the packages with a prefix that have been seen so far.
func (c *catalog) series(prefix string) string {
	var found []debPackage
	for _, l := range c.listings {
		found = append(found, slices.DeleteFunc(slices.Clone(l.packages), func(p debPackage) bool {
			return !query{prefix, newest}.fits(p)
		})...)
	}
	slices.SortFunc(found, comparePackages)
	var names []string
	for _, p := range found {
		names = append(names, p.series())
	}
	return strings.Join(slices.Compact(names), ", ")
}

func (c *catalog) list(ctx context.Context, a archive) listing {
	l, ok := c.listings[a]
	if ok {
		return l
	}
	sources, err := c.sources(ctx, a)
	if err == nil {
		l.apt, err = newApt(filepath.Join(c.scratch, strconv.Itoa(int(a))), sources)
	}
	if err == nil {
		l.packages, err = l.apt.kernelPackages(ctx)
	}
	l.gap = err
	c.listings[a] = l
	return l
}

// sources returns an archive's lines for sources.list, or none for the machine's own.
func (c *catalog) sources(ctx context.Context, a archive) ([]string, error) {
	if a == machineSources {
		return nil, nil
	}
	if !exists(debianKeyring) {
		return nil, fmt.Errorf("%s is missing: sudo apt-get install debian-archive-keyring", debianKeyring)
	}
	main, security, err := c.mirrors(ctx)
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, suite := range a.suites() {
		mirror := main
		if strings.HasSuffix(suite, "-security") {
			mirror = security
		}
		lines = append(lines, fmt.Sprintf("deb [signed-by=%s] %s %s main", debianKeyring, mirror, suite))
	}
	return lines, nil
}

// mirrors returns the addresses of Debian's archive and of its security updates.
func (c *catalog) mirrors(ctx context.Context) (main, security string, err error) {
	main = strings.TrimSpace(os.Getenv(mirrorVariable))
	if strings.ContainsAny(main, " \t\n") || main != "" && !strings.Contains(main, ":") {
		return "", "", fmt.Errorf("%s is %q, which is not the URL of a mirror", mirrorVariable, main)
	}
	if main == "" {
		machine := c.list(ctx, machineSources)
		if machine.apt == (apt{}) {
			return "", "", machine.gap
		}
		byLabel, err := machine.apt.repositories(ctx)
		if err != nil {
			return "", "", err
		}
		main, security = byLabel["Debian"], byLabel["Debian-Security"]
	}
	main = cmp.Or(main, publicMirror)
	return main, cmp.Or(security, strings.TrimSuffix(main, "/")+"-security"), nil
}
