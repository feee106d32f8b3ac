package verifier

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// mostBlocks bounds the blocks of one file whose data Whole covers.
const mostBlocks = 16

// File is one of the files that a path may lead to. Each of Aspects is a claim without paths that it meets.
type File struct{ Aspects []*Claim }

// Whole returns the claim, and after it all else that the oracle asks of the same paths and of the other
// paths that their files may have. A claim alone says only how one tree is wrong, so a tree that is wrong
// in another way can pass it: "not under both names" is true of a file that has neither.
//
// Every allowed tree passes the further claims. They are worked out on demand, since few findings are kept.
func (c *Claim) Whole() []*Claim {
	claims := append([]*Claim{c}, c.Also...)
	if c.from == nil {
		return claims
	}
	e := expansion{judgement: c.from, ids: map[*inodeHistory]tree.ID{}, files: map[*inodeHistory]*File{}}
	for id, n := range e.inodes {
		e.ids[n] = id
	}
	paths := slices.Clone(c.Paths)
	inodes := e.inodesAt(c.Paths)
	for _, n := range inodes {
		for _, l := range n.links {
			paths = append(paths, e.pathsOf(l, nil)...)
		}
	}
	var tried []string
	for _, name := range paths {
		if len(tried) < mostPaths && !slices.Contains(tried, name) && !e.mayFollowLink(name) {
			tried = append(tried, name)
		}
	}
	var rest []*Claim
	for _, n := range inodes {
		rest = slices.Concat(rest, e.mustBeNamed(n), e.mustNotBeNamedTwice(n, tried))
	}
	for _, name := range tried {
		rest = append(rest, e.mustLeadTo(name))
	}
	for _, other := range rest {
		if other != nil && !slices.ContainsFunc(claims, other.sameNames) {
			claims = append(claims, other)
		}
	}
	return claims
}

// sameNames says whether two claims are only about names, and say the same.
func (c *Claim) sameNames(other *Claim) bool {
	return (c.Aspect == OfName || c.Aspect == OfDistinct) && c.Aspect == other.Aspect &&
		c.Absent == other.Absent && c.Guard == other.Guard && slices.Equal(c.Paths, other.Paths)
}

// An expansion is one call of Whole. To learn what the oracle requires, it has it judge
// a missing name or an impossible inode, and collects the claims of the findings.
type expansion struct {
	*judgement
	ids   map[*inodeHistory]tree.ID
	files map[*inodeHistory]*File
}

// trial returns a judgement at the same moment that has found the same directories, and nothing else.
func (e expansion) trial() *judgement {
	empty := &tree.Tree{Root: e.tree.Root, Inodes: map[tree.ID]*tree.Inode{e.tree.Root: {}}}
	trial := e.newJudgement(empty, e.Moment)
	maps.Copy(trial.seen, e.seen)
	return trial
}

// inodesAt returns, oldest first, the inodes that some of the paths may lead to.
func (e expansion) inodesAt(paths []string) []*inodeHistory {
	found := map[*inodeHistory]bool{}
	for _, name := range paths {
		inodes, _ := e.resolve(name)
		maps.Copy(found, inodes)
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b *inodeHistory) int {
		return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(e.ids[a], e.ids[b]))
	})
}

// mayFollowLink says whether a program that looks a path up may be led through a symbolic link.
func (e expansion) mayFollowLink(name string) bool {
	isSymlink := func(n *inodeHistory) bool { return n.kind == tree.Symlink }
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if slices.ContainsFunc(e.inodesAt([]string{dir}), isSymlink) {
			return true
		}
	}
	return false
}

// mustBeNamed returns the claims that n would break if it were gone under every name.
func (e expansion) mustBeNamed(n *inodeHistory) (claims []*Claim) {
	trial := e.trial()
	delete(trial.seen, n)
	for _, f := range trial.judgeLinksOf(n) {
		if c := f.Claim; c != nil {
			c.Aspect, c.Files = OfFile, []*File{e.file(n)}
			claims = append(claims, c)
		}
	}
	slices.SortFunc(claims, func(a, b *Claim) int {
		return cmp.Or(slices.Compare(a.Paths, b.Paths), strings.Compare(a.Guard, b.Guard))
	})
	return claims
}

// mustNotBeNamedTwice returns a claim for each two of the paths that n may have, but not at once.
func (e expansion) mustNotBeNamedTwice(n *inodeHistory, paths []string) (claims []*Claim) {
	for i, first := range paths {
		for _, second := range paths[i+1:] {
			pair := []string{first, second}
			if !e.excludes(n, pair) {
				continue
			}
			mayShare := func(other *inodeHistory) bool { return e.mayHaveBoth(other, pair) }
			if !e.mayBeOtherAtAny(pair, n) {
				claims = append(claims, &Claim{Paths: pair, Absent: true})
			} else if !slices.ContainsFunc(e.inodesAt(pair), mayShare) {
				claims = append(claims, &Claim{Paths: pair, Aspect: OfDistinct})
			}
		}
	}
	return claims
}

// linkSets returns the sets of n's links that may have a path.
func (e expansion) linkSets(n *inodeHistory, name string) (linkSets []*linkSet) {
	for _, dir := range e.inodesAt([]string{path.Dir(name)}) {
		if s := dir.entries[path.Base(name)]; s != nil && s.linkSets[n] != nil {
			linkSets = append(linkSets, s.linkSets[n])
		}
	}
	return linkSets
}

// excludes says whether n may have each of two paths, and having both would break a rename.
func (e expansion) excludes(n *inodeHistory, pair []string) bool {
	linkSets := slices.Concat(e.linkSets(n, pair[0]), e.linkSets(n, pair[1]))
	if !e.mayHaveEach(n, pair) || len(slices.Compact(linkSets)) != 1 {
		return false
	}
	trial := e.trial()
	trial.foundPaths[linkSets[0]] = pair
	return slices.ContainsFunc(trial.judgeLinksOf(n), func(f Finding) bool { return f.Claim != nil && f.Claim.Absent })
}

func (e expansion) mayHaveEach(n *inodeHistory, pair []string) bool {
	return slices.Contains(e.inodesAt(pair[:1]), n) && slices.Contains(e.inodesAt(pair[1:]), n)
}

func (e expansion) mayHaveBoth(n *inodeHistory, pair []string) bool {
	return e.mayHaveEach(n, pair) && !e.excludes(n, pair)
}

// mustLeadTo says which files a path may lead to, and whether it has to exist. It is nil if anything may be there.
func (e expansion) mustLeadTo(name string) *Claim {
	c := &Claim{Paths: []string{name}, Aspect: OfFile}
	if e.mayBeAbsent(name) {
		if _, ok := e.rules[specs.NoForeignNames]; !ok {
			return nil
		}
		c.Guard = name
	} else if name != "." {
		c.Guard = e.guard(path.Dir(name))
	}
	for _, n := range e.inodesAt(c.Paths) {
		c.Files = append(c.Files, e.file(n))
	}
	if len(c.Files) == 0 {
		return &Claim{Paths: c.Paths, Absent: true}
	}
	return c
}

// mayBeAbsent says whether a path need not exist, though its directory does.
func (e expansion) mayBeAbsent(name string) bool {
	dirs := e.inodesAt([]string{path.Dir(name)})
	return name != "." && (len(dirs) == 0 || slices.ContainsFunc(dirs, func(dir *inodeHistory) bool {
		_, empty := e.allowedLinks(dir.entries[path.Base(name)])
		return empty
	}))
}

// file returns all that must hold of n, under whichever name.
func (e expansion) file(n *inodeHistory) *File {
	if e.files[n] != nil {
		return e.files[n]
	}
	// No workload gives a file these attributes, so the oracle objects to each that it has a rule for.
	impossible := &tree.Inode{Attributes: tree.Attributes{
		Mode: math.MaxUint32, UID: math.MaxUint32, GID: math.MaxUint32,
		Size: forever - 1, Xattrs: map[string]string{}, States: map[string]uint64{},
	}}
	for key := range n.xattrs {
		impossible.Xattrs[key] = strings.Repeat("\x00", 1<<16+1)
	}
	for key := range n.states {
		impossible.States[key] = math.MaxUint64
	}
	trial := e.trial()
	trial.judgeAttributes(n, impossible, ".")
	hasSize := n.kind == tree.File && e.exemption(n) < exemptsContents
	if hasSize {
		trial.judgeSize(n, impossible, ".")
		trial.judgeReserved(n, &tree.Inode{}, ".")
	}
	file := &File{Aspects: []*Claim{{Aspect: OfType, Values: []string{string(n.kind)}}}}
	for _, f := range slices.Concat(trial.findings, trial.layoutFindings) {
		if f.Claim != nil {
			file.Aspects = append(file.Aspects, f.Claim)
		}
	}
	if hasSize && e.exemption(n) < exemptsData {
		file.Aspects = append(file.Aspects, e.data(n)...)
	}
	e.files[n] = file
	return file
}

// data returns claims about n's blocks: first those that were written, and then its holes.
func (e expansion) data(n *inodeHistory) (claims []*Claim) {
	sizes := e.allowedSizes(n)
	if len(sizes) == 0 {
		return nil
	}
	longest := sizes[len(sizes)-1].End - 1
	indexes := slices.Sorted(maps.Keys(n.blocks))
	for index := range int64(mostBlocks) {
		if n.blocks[index] == nil {
			indexes = append(indexes, index)
		}
	}
	indexes = slices.DeleteFunc(indexes, func(index int64) bool { return index*tree.BlockSize >= longest })
	others := e.alternativesOf(n)
	for _, index := range indexes[:min(len(indexes), mostBlocks)] {
		foreign := tree.Block{Index: index}
		foreign.Sum[0] = 1
		_, wrong := e.judgeBlock(n, foreign, lengthWithin(index, longest), others)
		right := e.allowedBlocks(n, index, others)
		if wrong && right != nil {
			claims = append(claims, blockClaims(right, index, longest)...)
		}
	}
	return claims
}

// blockClaims say that each byte of a block is that of one of its right versions, as far as the file reaches.
func blockClaims(right [][]byte, index, size int64) (claims []*Claim) {
	for start, length := 0, lengthWithin(index, size); start < length; {
		c := rangeClaim(right, nil, index, start, length)
		c.MayLack = true
		claims = append(claims, c)
		start = int(c.Bytes.End - index*tree.BlockSize)
	}
	return claims
}
