package kernel

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	imagePrefix  = "linux-image-"
	sourcePrefix = "linux-source-"

	newest        = "newest"
	defaultSeries = "6.12"
)

var (
	// versionText is how a user writes a version of Linux: 6.1, 6.1.170, v7.3-rc7.
	versionText = regexp.MustCompile(`^v?(\d+)\.(\d+)(?:\.(\d+))?(?:[-~]rc(\d+))?$`)
	// releaseName is what uname -r prints on one of Debian's kernels.
	releaseName = regexp.MustCompile(`^\d+\.\d+[a-z0-9.+-]*-amd64$`)
	// generalPackage leaves out the flavours, such as cloud and rt, and the debugging symbols.
	generalPackage = regexp.MustCompile(
		`^linux-source-\d+\.\d+$|^linux-image-\d+\.\d+[a-z0-9.+]*(-\d[a-z0-9.]*|-rc\d+)?-amd64(-unsigned)?$`)
	digits = regexp.MustCompile(`\d+`)
)

// A debPackage is one version of a Debian package.
type debPackage struct{ name, version string }

// String returns the package as apt-get takes it.
func (p debPackage) String() string {
	if p.version == "" {
		return p.name
	}
	return p.name + "=" + p.version
}

// linux returns the version of Linux in a package.
// The package's name does not tell: linux-image-6.1.0-47-amd64 has 6.1.170.
func (p debPackage) linux() linuxVersion {
	upstream, _, _ := strings.Cut(p.version, "-")
	v, _ := parseVersion(upstream)
	return v
}

func (p debPackage) series() string { return fmt.Sprintf("%d.%d", p.linux().major, p.linux().minor) }

// comparePackages orders by the version of Linux, then by the numbers in Debian's version, then by name.
func comparePackages(a, b debPackage) int {
	return cmp.Or(
		a.linux().compare(b.linux()),
		slices.Compare(numbersIn(a.version), numbersIn(b.version)),
		cmp.Compare(a.name, b.name))
}

func numbersIn(text string) []int {
	var numbers []int
	for _, number := range digits.FindAllString(text, -1) {
		numbers = append(numbers, numberOr(number, 0))
	}
	return numbers
}

func numberOr(text string, otherwise int) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		return otherwise
	}
	return n
}

// final stands for the candidate number of a finished release, which comes after all its candidates.
const final = math.MaxInt

type linuxVersion struct {
	major, minor, patch, candidate int
	wholeSeries                    bool // written as 6.1, with neither a patch level nor a candidate
}

func parseVersion(text string) (linuxVersion, bool) {
	m := versionText.FindStringSubmatch(text)
	if m == nil {
		return linuxVersion{}, false
	}
	return linuxVersion{
		major: numberOr(m[1], -1), minor: numberOr(m[2], -1), patch: numberOr(cmp.Or(m[3], "0"), -1),
		candidate: numberOr(m[4], final), wholeSeries: m[3] == "" && m[4] == "",
	}, true
}

func (v linuxVersion) compare(w linuxVersion) int {
	return slices.Compare([]int{v.major, v.minor, v.patch, v.candidate}, []int{w.major, w.minor, w.patch, w.candidate})
}

func (v linuxVersion) includes(w linuxVersion) bool {
	return v.compare(w) == 0 || v.wholeSeries && v.major == w.major && v.minor == w.minor
}

// isVersion reports whether text is "newest" or a version of Linux.
func isVersion(text string) bool { return text == newest || versionText.MatchString(text) }

// A query asks for a package whose name begins with prefix. Its text is empty for the default,
// "newest", a version of Linux, a release, a package's name or NAME=VERSION.
type query struct{ prefix, text string }

func (q query) fits(p debPackage) bool {
	general := strings.HasPrefix(p.name, q.prefix) && generalPackage.MatchString(p.name)
	if v, ok := parseVersion(cmp.Or(q.text, defaultSeries)); ok {
		return general && v.includes(p.linux())
	}
	if q.text == newest {
		return general
	}
	if releaseName.MatchString(q.text) {
		return strings.TrimSuffix(p.name, "-unsigned") == q.prefix+q.text
	}
	return q.text == p.name || q.text == p.String()
}

func (q query) archives() []archive {
	if q.text == newest {
		return []archive{stableSuites, newerSuites}
	}
	return allArchives()
}

// takesFirst reports whether the first archive that has a fitting package settles the query.
func (q query) takesFirst() bool {
	v, _ := parseVersion(q.text)
	return q.text != newest && !v.wholeSeries
}
