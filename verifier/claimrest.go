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

// mostBlocks bounds the blocks of one file whose data the rest of a claim covers.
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
	w := widening{judgement: c.from, ids: map[*life]tree.ID{}, files: map[*life]*File{}}
	for id, n := range w.inodes {
		w.ids[n] = id
	}
	paths := slices.Clone(c.Paths)
	inodes := w.inodesAt(c.Paths)
	for _, n := range inodes {
		for _, l := range n.links {
			paths = append(paths, w.pathsOf(l, nil)...)
		}
	}
	var tried []string
	for _, name := range paths {
		if len(tried) < mostPaths && !slices.Contains(tried, name) && !w.mayFollowLink(name) {
			tried = append(tried, name)
		}
	}
	var rest []*Claim
	for _, n := range inodes {
		rest = slices.Concat(rest, w.mustBeNamed(n), w.mustNotBeNamedTwice(n, tried))
	}
	for _, name := range tried {
		rest = append(rest, w.mustLeadTo(name))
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

// A widening is one call of Whole. It finds what must hold by having the oracle judge what is surely wrong.
type widening struct {
	*judgement
	ids   map[*life]tree.ID
	files map[*life]*File
}

// trial returns a judgement at the same moment that has found the same directories, and nothing else.
func (w widening) trial() *judgement {
	empty := &tree.Tree{Root: w.tree.Root, Inodes: map[tree.ID]*tree.Inode{w.tree.Root: {}}}
	trial := w.newJudgement(empty, w.Moment)
	maps.Copy(trial.seen, w.seen)
	return trial
}

// inodesAt returns, oldest first, the inodes that some of the paths may lead to.
func (w widening) inodesAt(paths []string) []*life {
	found := map[*life]bool{}
	for _, name := range paths {
		inodes, _ := w.reach(name)
		maps.Copy(found, inodes)
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b *life) int {
		return cmp.Or(cmp.Compare(a.born, b.born), cmp.Compare(w.ids[a], w.ids[b]))
	})
}

// mayFollowLink says whether a program that looks a path up may be led through a symbolic link.
func (w widening) mayFollowLink(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if slices.ContainsFunc(w.inodesAt([]string{dir}), func(n *life) bool { return n.kind == tree.Symlink }) {
			return true
		}
	}
	return false
}

// mustBeNamed returns the claims that n would break if it were gone under every name.
func (w widening) mustBeNamed(n *life) (claims []*Claim) {
	trial := w.trial()
	delete(trial.seen, n)
	for _, f := range trial.judgeLinksOf(n) {
		if c := f.Claim; c != nil {
			c.Aspect, c.Files = OfFile, []*File{w.file(n)}
			claims = append(claims, c)
		}
	}
	slices.SortFunc(claims, func(a, b *Claim) int {
		return cmp.Or(slices.Compare(a.Paths, b.Paths), strings.Compare(a.Guard, b.Guard))
	})
	return claims
}

// mustNotBeNamedTwice returns a claim for each two of the paths that n may have, but not at once.
func (w widening) mustNotBeNamedTwice(n *life, paths []string) (claims []*Claim) {
	for i, first := range paths {
		for _, second := range paths[i+1:] {
			pair := []string{first, second}
			if !w.excludes(n, pair) {
				continue
			}
			mayShare := func(other *life) bool { return w.mayHaveBoth(other, pair) }
			if !w.mayBeOtherAtAny(pair, n) {
				claims = append(claims, &Claim{Paths: pair, Absent: true})
			} else if !slices.ContainsFunc(w.inodesAt(pair), mayShare) {
				claims = append(claims, &Claim{Paths: pair, Aspect: OfDistinct})
			}
		}
	}
	return claims
}

// families returns those of n's links that may have a path.
func (w widening) families(n *life, name string) (families []*family) {
	for _, dir := range w.inodesAt([]string{path.Dir(name)}) {
		if s := dir.entries[path.Base(name)]; s != nil && s.families[n] != nil {
			families = append(families, s.families[n])
		}
	}
	return families
}

// excludes says whether n may have each of two paths, and having both would break a rename.
func (w widening) excludes(n *life, pair []string) bool {
	families := slices.Concat(w.families(n, pair[0]), w.families(n, pair[1]))
	if !w.mayHaveEach(n, pair) || len(slices.Compact(families)) != 1 {
		return false
	}
	trial := w.trial()
	trial.found[families[0]] = pair
	return slices.ContainsFunc(trial.judgeLinksOf(n), func(f Finding) bool { return f.Claim != nil && f.Claim.Absent })
}

func (w widening) mayHaveEach(n *life, pair []string) bool {
	return slices.Contains(w.inodesAt(pair[:1]), n) && slices.Contains(w.inodesAt(pair[1:]), n)
}

func (w widening) mayHaveBoth(n *life, pair []string) bool {
	return w.mayHaveEach(n, pair) && !w.excludes(n, pair)
}

// mustLeadTo says which files a path may lead to, and whether it has to exist. It is nil if anything may be there.
func (w widening) mustLeadTo(name string) *Claim {
	c := &Claim{Paths: []string{name}, Aspect: OfFile}
	if w.mayBeAbsent(name) {
		if _, ok := w.rules[specs.NoForeignNames]; !ok {
			return nil
		}
		c.Guard = name
	} else if name != "." {
		c.Guard = w.guard(path.Dir(name))
	}
	for _, n := range w.inodesAt(c.Paths) {
		c.Files = append(c.Files, w.file(n))
	}
	if len(c.Files) == 0 {
		return &Claim{Paths: c.Paths, Absent: true}
	}
	return c
}

// mayBeAbsent says whether a path need not exist, though its directory does.
func (w widening) mayBeAbsent(name string) bool {
	dirs := w.inodesAt([]string{path.Dir(name)})
	return name != "." && (len(dirs) == 0 || slices.ContainsFunc(dirs, func(dir *life) bool {
		_, empty := w.occupants(dir.entries[path.Base(name)])
		return empty
	}))
}

// file returns all that must hold of n, under whichever name.
func (w widening) file(n *life) *File {
	if w.files[n] != nil {
		return w.files[n]
	}
	// No workload gives a file these attributes, so the oracle objects to each that it has a rule for.
	impossible := &tree.Inode{Attributes: tree.Attributes{Mode: math.MaxUint32, UID: math.MaxUint32, GID: math.MaxUint32,
		Size: forever - 1, Xattrs: map[string]string{}, States: map[string]uint64{}}}
	for key := range n.xattrs {
		impossible.Xattrs[key] = strings.Repeat("\x00", 1<<16+1)
	}
	for key := range n.states {
		impossible.States[key] = math.MaxUint64
	}
	trial := w.trial()
	trial.judgeAttributes(n, impossible, ".")
	hasData := n.kind == tree.File && !w.mayBeCutOff(n)
	if hasData {
		trial.judgeSize(n, impossible, ".")
		trial.judgeReserved(n, &tree.Inode{}, ".")
	}
	file := &File{Aspects: []*Claim{{Aspect: OfType, Values: []string{string(n.kind)}}}}
	for _, f := range slices.Concat(trial.findings, trial.layoutFindings) {
		if f.Claim != nil {
			file.Aspects = append(file.Aspects, f.Claim)
		}
	}
	if hasData && (n.undefined == 0 || n.undefined > w.Started) {
		file.Aspects = append(file.Aspects, w.data(n)...)
	}
	w.files[n] = file
	return file
}

// data returns claims about n's blocks: first those that were written, and then its holes.
func (w widening) data(n *life) (claims []*Claim) {
	sizes := w.allowedSizes(n)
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
	shift := w.unsyncedShift(n)
	for _, index := range indexes[:min(len(indexes), mostBlocks)] {
		foreign := tree.Block{Index: index}
		foreign.Sum[0] = 1
		_, wrong := w.judgeBlock(n, foreign, lengthWithin(index, longest), shift)
		if right := w.allowedBlocks(n, index, shift); wrong && right != nil {
			claims = append(claims, blockClaims(right, index, longest)...)
		}
	}
	return claims
}

// lengthWithin says how much of a block lies within a file of some size.
func lengthWithin(index, size int64) int { return int(min(size-index*tree.BlockSize, tree.BlockSize)) }

// blockClaims say that each byte of a block is that of one of its right versions, as far as the file reaches.
func blockClaims(right [][]byte, index, size int64) (claims []*Claim) {
	for start, length := 0, lengthWithin(index, size); start < length; {
		c := stretchClaim(right, nil, index, start, length)
		c.MayLack = true
		claims = append(claims, c)
		start = int(c.Bytes.End - index*tree.BlockSize)
	}
	return claims
}
