package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/powercut/powercut/internal/source/ace"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/workload"
)

// aceBounds holds the flags that choose ACE's workloads. A list is nil until its flag is given.
type aceBounds struct {
	seq    int
	nested bool
	shard  string

	groups, ops, files, others, modes, ranges, sizes, persist []string
}

func (b *aceBounds) addFlags(f *pflag.FlagSet) {
	paper := ace.Paper(1, "")
	list := func(to *[]string, flag, usage, standard string) {
		f.StringSliceVar(to, flag, nil, fmt.Sprintf("%s (default: %s)", usage, standard))
	}
	f.IntVar(&b.seq, "seq", 0, "`N` operations in each workload: 1, 2 or 3")
	list(&b.groups, "set", "the `SETS` of seq-3: data, metadata, nested", "all three, unless --ops is given")
	list(&b.ops, "ops", "a `LIST` of operations from "+commaList(ace.Widest().Ops),
		"all but the last two, or the set's")
	f.BoolVar(&b.nested, "nested", false, "also use A/C, A/C/foo and A/C/bar")
	list(&b.files, "files", "a `LIST` of files to act on, from foo and bar in ., A, B and A/C", commaList(paper.Files))
	list(&b.others, "other-files", "a `LIST` of new names for link and rename", commaList(paper.Others))
	list(&b.modes, "falloc-modes", "a `LIST` of modes for falloc", commaList(paper.Modes))
	list(&b.ranges, "ranges", "a `LIST` of ranges for writes and falloc, from "+commaList(ace.Widest().Ranges),
		commaList(paper.Ranges))
	list(&b.sizes, "truncate-to", "a `LIST` of sizes for truncate", fmt.Sprint(paper.Sizes[0]))
	list(&b.persist, "persist", "a `LIST` of what can follow an operation, from "+commaList(ace.Widest().Persist),
		commaList(paper.Persist))
	f.StringVar(&b.shard, "shard", "1/1", "only shard `I/N`: every Nth workload, starting with the Ith")
}

// set returns the workloads that the flags choose. Every error is bad input.
func (b *aceBounds) set() (*ace.Set, error) {
	groups, err := b.chosenGroups()
	if err != nil {
		return nil, err
	}
	shard, err := parseShard(b.shard)
	if err != nil {
		return nil, err
	}
	var all []ace.Bounds
	for _, group := range groups {
		bounds, widest := ace.Paper(b.seq, group), ace.Widest()
		if group != "" {
			bounds.Seq = ace.MaxSeq
		}
		bounds.Nested = bounds.Nested || b.nested
		if err := errors.Join(
			chooseFrom(&bounds.Ops, "ops", b.ops, widest.Ops),
			chooseFrom(&bounds.Files, "files", b.files, widest.Files),
			chooseFrom(&bounds.Others, "other-files", b.others, widest.Others),
			chooseFrom(&bounds.Modes, "falloc-modes", b.modes, widest.Modes),
			chooseFrom(&bounds.Ranges, "ranges", b.ranges, widest.Ranges),
			chooseFrom(&bounds.Persist, "persist", b.persist, widest.Persist),
			chooseSizes(&bounds.Sizes, b.sizes),
		); err != nil {
			return nil, err
		}
		all = append(all, bounds)
	}
	return ace.New(shard, all...)
}

// chosenGroups returns one empty group if the workloads are not from the paper's sets of seq-3.
func (b *aceBounds) chosenGroups() ([]ace.Group, error) {
	switch {
	case b.seq == 0 && b.groups == nil:
		return nil, errors.New("--seq must say how many operations a workload has: 1, 2 or 3")
	case b.seq < 0 || b.seq > ace.MaxSeq:
		return nil, fmt.Errorf("--seq is %d, and must be 1, 2 or 3", b.seq)
	case b.groups != nil && b.seq != 0 && b.seq != ace.MaxSeq:
		return nil, fmt.Errorf("--set names sets of seq-3, and --seq is %d; "+
			"narrow that with --ops or widen it with --nested", b.seq)
	case b.groups != nil && b.ops != nil:
		return nil, errors.New("--set and --ops both choose the operations; give one of them")
	case b.groups == nil && (b.seq != ace.MaxSeq || b.ops != nil):
		return []ace.Group{""}, nil
	}
	groups := []ace.Group{ace.Data, ace.Metadata, ace.Nested}
	err := chooseFrom(&groups, "set", b.groups, groups)
	slices.Sort(groups)
	return slices.Compact(groups), err
}

// chooseFrom replaces *list by the flag's values, if it was given.
func chooseFrom[T ~string](list *[]T, flag string, values []string, allowed []T) error {
	if values == nil {
		return nil
	}
	if len(values) == 0 {
		return fmt.Errorf("--%s is empty, and must list some of %s", flag, commaList(allowed))
	}
	*list = nil
	for _, value := range values {
		i := slices.IndexFunc(allowed, func(a T) bool { return strings.EqualFold(string(a), strings.TrimSpace(value)) })
		if i < 0 {
			return fmt.Errorf("--%s has %.40q, which is not one of %s", flag, value, commaList(allowed))
		}
		*list = append(*list, allowed[i])
	}
	return nil
}

func chooseSizes(sizes *[]int64, values []string) error {
	const maxSize = 1 << 30 // a file size that every file system allows
	if values != nil {
		*sizes = nil
	}
	for _, value := range values {
		n, err := workload.Word(strings.TrimSpace(value)).Number()
		if err != nil || n > maxSize {
			return fmt.Errorf("--truncate-to has %.40q, which is not a size from 0 to 1g, such as 2500 or 4k", value)
		}
		*sizes = append(*sizes, int64(n))
	}
	return nil
}

func parseShard(text string) (ace.Shard, error) {
	i, n, _ := strings.Cut(text, "/")
	number, errNumber := strconv.ParseInt(i, 10, 32)
	of, errOf := strconv.ParseInt(n, 10, 32)
	if errNumber != nil || errOf != nil || number < 1 || number > of {
		return ace.Shard{}, fmt.Errorf("--shard is %.40q, and must be I/N with I from 1 to N, such as 2/8", text)
	}
	return ace.Shard{Number: number, Of: of}, nil
}

func commaList[T ~string](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ",")
}

// listWorkloads writes each workload, repeats included, to a file in dir, and returns how many it wrote.
// It overwrites nothing: a file of the same name must have the same text, so that shards can share a folder.
func listWorkloads(ctx context.Context, set *ace.Set, dir string) (int64, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return 0, usage.Errorf("cannot list workloads in %q: %w", dir, err)
	}
	var written int64
	for w := range set.All(0) {
		if ctx.Err() != nil {
			return written, context.Cause(ctx)
		}
		path := filepath.Join(dir, w.Name)
		if old, err := os.ReadFile(path); err == nil && len(old) > 0 && string(old) != w.Text {
			return written, usage.Errorf("%s exists and holds another workload; list other bounds in another folder",
				path)
		}
		if err := os.WriteFile(path, []byte(w.Text), 0o666); err != nil {
			return written, err
		}
		written++
	}
	return written, nil
}
