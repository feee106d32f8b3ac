package statex

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A machine is the model's five blocks, shared out among disks. Its brute force knows no intervals:
// it goes through the log and lists, at each position, what the caches can have lost.
type machine struct {
	device Model
	starts []int // the first half-block of each disk, and then the end of the last
	base   image
	log    []Entry
}

func machines() *rapid.Generator[machine] {
	value := rapid.ByteRange(0, 2)
	return rapid.Custom(func(t *rapid.T) (m machine) {
		m.device.Unit = rapid.SampledFrom([]int64{BlockSize, half}).Draw(t, "unit")
		m.device.FUA = rapid.Bool().Draw(t, "supports FUA")
		m.device.Discards = rapid.SampledFrom([]Discards{DiscardsZero, DiscardsEither}).Draw(t, "discards")
		m.starts = rapid.SampledFrom([][]int{{0, 4, 10}, {0, 4, 6, 10}, {0, 10}}).Draw(t, "disks")
		for i := range 2 * diskBlocks {
			m.base[i/2][i%2] = value.Draw(t, "base")
		}
		entry := rapid.Custom(func(t *rapid.T) Entry {
			kind := rapid.SampledFrom([]EntryKind{Write, Write, Flush, Write, Write, Discard}).Draw(t, "kind")
			e := Entry{Kind: kind, Disk: rapid.IntRange(0, len(m.starts)-2).Draw(t, "disk")}
			if kind == Flush {
				return e
			}
			size := m.starts[e.Disk+1] - m.starts[e.Disk]
			first := rapid.IntRange(0, size-1).Draw(t, "first")
			halves := rapid.SliceOfN(value, 1, min(3, size-first)).Draw(t, "halves")
			e.Offset, e.Length = int64(first*half), int64(len(halves)*half)
			if kind == Write {
				e.Data, e.FUA = fill(halves...), rapid.IntRange(0, 3).Draw(t, "fua") == 1
			}
			return e
		})
		m.log = rapid.SliceOfN(entry, 4, 8).Draw(t, "log")
		return m
	})
}

// joined returns log as that of one disk with all five blocks.
func (m machine) joined(log []Entry) []Entry {
	log = slices.Clone(log)
	for i, e := range log {
		log[i].Offset += int64(m.starts[e.Disk] * half)
	}
	return log
}

func (m machine) GoString() string {
	whole := model{m.base, m.joined(m.log)}
	return fmt.Sprintf("%+v, disks at halves %v, %#v", m.device, m.starts, whole)
}

func (m machine) space() *Space {
	var disks []Disk
	for i, end := range m.starts[1:] {
		disks = append(disks, bytes.NewReader(m.base.bytes()[m.starts[i]*half:end*half]))
	}
	s, err := NewSpace(m.log, m.device, disks...)
	if err != nil {
		panic(err)
	}
	return s
}

// A version is what one entry left in one unit.
type version struct {
	entry, disk int
	first       int // the unit's first half-block
	halves      []byte
	durable     bool
	optional    bool // of a discard that the disk may never carry out
}

// A crash has the versions that landed, in log order.
type crash struct {
	landed []version
	pos    int
}

// crashes lists what a power failure can leave at each position.
func (m machine) crashes(lose int) (all []crash) {
	add := func(pos int, choices [][]version) {
		for _, landed := range choices {
			all = append(all, crash{landed, pos})
		}
	}
	var done []version
	log := m.joined(m.log)
	for pos, e := range log {
		add(pos, survivors(done, lose, flushed))
		inFlight := m.versionsOf(log, pos, done)
		for n := 1; n < len(inFlight); n++ {
			add(pos, [][]version{slices.Concat(done, inFlight[:n])})
		}
		done = slices.Concat(done, inFlight)
		if e.FUA && len(inFlight) > 0 {
			add(pos, survivors(done, lose, pos))
		}
		for i, v := range done {
			flushes := e.Kind == Flush || e.FUA && !m.device.FUA
			forced := e.FUA && slices.ContainsFunc(inFlight, func(f version) bool { return f.first == v.first })
			overwritten := slices.ContainsFunc(done[i:], func(n version) bool { return n.first == v.first && !n.optional })
			done[i].durable = v.durable || (forced || flushes && v.disk == e.Disk) && overwritten
		}
	}
	add(len(log), survivors(done, lose, flushed))
	return all
}

// versionsOf returns the units that an entry changes, or that it makes durable by FUA alone.
func (m machine) versionsOf(log []Entry, pos int, done []version) (versions []version) {
	e, halves := log[pos], int(m.device.Unit/half)
	before, after := replayed(m.base, log[:pos]).halves(), replayed(m.base, log[:pos+1]).halves()
	for first := 0; first < len(after); first += halves {
		covered := e.Offset < int64((first+halves)*half) && int64(first*half) < e.Offset+e.Length
		cached := slices.ContainsFunc(done, func(v version) bool { return v.first == first && !v.durable })
		changed := !bytes.Equal(before[first:][:halves], after[first:][:halves])
		discarded := false
		for _, v := range done {
			if v.first == first {
				discarded = v.optional
			}
		}
		if changed || covered && (cached && e.FUA && m.device.FUA || discarded && e.Kind == Write) {
			versions = append(versions, version{entry: pos, disk: e.Disk, first: first, halves: after[first:][:halves],
				optional: e.Kind == Discard && m.device.Discards == DiscardsEither})
		}
	}
	return versions
}

func (im image) halves() (all []byte) {
	for _, b := range im {
		all = append(all, b[:]...)
	}
	return all
}

// survivors lists the ways to lose some of done. With a limit, whole entries are lost, but not the spared one.
func survivors(done []version, lose, spared int) (choices [][]version) {
	without := func(from []version, lost func(version) bool) []version {
		return slices.DeleteFunc(slices.Clone(from), lost)
	}
	if lose == AnyLoss {
		choices = [][]version{done}
		for _, v := range slices.Backward(done) {
			for _, landed := range choices {
				newer := func(n version) bool { return n.first == v.first && n.entry > v.entry }
				same := func(n version) bool { return n.first == v.first && n.entry == v.entry }
				if !v.durable && !slices.ContainsFunc(landed, newer) {
					choices = append(choices, without(landed, same))
				}
			}
		}
		return choices
	}
	var cached uint
	for _, v := range done {
		if !v.durable && v.entry != spared {
			cached |= 1 << v.entry
		}
	}
	for set := range cached + 1 {
		if set&^cached == 0 && bits.OnesCount(set) <= lose {
			choices = append(choices, without(done, func(v version) bool { return set>>v.entry&1 == 1 }))
		}
	}
	return choices
}

func (m machine) sight(c crash) sighting {
	im := m.base
	for _, v := range c.landed {
		copy(im[v.first/2][v.first%2:], v.halves)
	}
	return sighting{im, c.pos}
}

func (m machine) possible(lose int) map[sighting]bool {
	possible := map[sighting]bool{}
	for _, c := range m.crashes(lose) {
		possible[m.sight(c)] = true
	}
	return possible
}

// distinct counts the crashes that differ in which versions landed.
func (m machine) distinct(lose int) int64 {
	seen := map[[2 * diskBlocks]uint]bool{}
	for _, c := range m.crashes(lose) {
		var entries [2 * diskBlocks]uint
		for _, v := range c.landed {
			entries[v.first] |= 1 << v.entry
		}
		seen[entries] = true
	}
	return int64(len(seen))
}

func TestDevicesCountAndEnumerateAsBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := machines().Draw(t, "machine")
		space := m.space()
		for lose := AnyLoss; lose <= 3; lose++ {
			if got, want := space.Count(lose).Int64(), m.distinct(lose); got != want {
				t.Fatalf("losing %d: counted %d states, want %d", lose, got, want)
			}
		}
		lose, after := rapid.IntRange(0, 3).Draw(t, "lose"), rapid.IntRange(0, len(m.log)).Draw(t, "after")
		possible := m.possible(lose)
		for from, part := range map[int]*Space{0: space, after: space.After(after)} {
			states, images := slices.Collect(part.Enumerate(lose)), map[image]bool{}
			if part.Count(lose).Int64() != int64(len(states)) {
				t.Fatalf("from %d: listed %d states and counted %v", from, len(states), part.Count(lose))
			}
			for _, s := range states {
				images[imageOf(s)] = true
				if !possible[sight(s)] {
					t.Fatalf("from %d: %v is impossible", from, sight(s))
				}
			}
			for s := range possible {
				if s.pos >= from && !images[s.image] {
					t.Fatalf("from %d: %v is not listed", from, s)
				}
			}
		}
	})
}

func TestDevicesExploreAsBruteForce(t *testing.T) {
	for lose := AnyLoss; lose <= 2; lose++ {
		t.Run(fmt.Sprint("lose=", lose), rapid.MakeCheck(func(t *rapid.T) {
			m, w := machines().Draw(t, "machine"), &witness{tree: decisionTrees().Draw(t, "recovery")}
			p, err := Explore(context.Background(), m.space(), Limits{Lose: lose, Budget: ample, Workers: 1}, w)
			if err != nil || !p.Exhaustive || p.Decided.Int64() != m.distinct(lose) {
				t.Fatalf("%+v, %v, want all of %d states", p, err, m.distinct(lose))
			}
			m.checkVisits(t, w, lose)
		}))
	}
}

// checkVisits wants only possible states, each outcome at each of its positions, and each version of copied data.
func (m machine) checkVisits(t *rapid.T, w *witness, lose int) {
	type placed struct {
		outcome outcome
		pos     int
	}
	type copied struct {
		outcome outcome
		half    int
		content byte
	}
	positions, data := map[placed]bool{}, map[copied]bool{}
	possible, withAnyLoss := m.possible(lose), m.possible(AnyLoss)
	random := rand.New(rand.NewPCG(1, 1))
	for _, v := range w.visits {
		for _, s := range v.states() {
			if !possible[sight(s)] || w.tree.outcome(imageOf(s)) != v.outcome {
				t.Fatalf("%v is impossible, or has another outcome than its class", sight(s))
			}
			positions[placed{v.outcome, s.Position()}] = true
			for i, content := range imageOf(s).halves() {
				data[copied{v.outcome, i, content}] = true
			}
		}
		sample := sight(v.class.Sample(random))
		if !withAnyLoss[sample] || w.tree.outcome(sample.image) != v.outcome {
			t.Fatalf("the sample %v is impossible, or has another outcome than its class", sample)
		}
	}
	for s := range possible {
		o := w.tree.outcome(s.image)
		// First passes over a write in flight where its completion gives the same outcome.
		inFlight := s.pos < len(m.log) && m.log[s.pos].Kind != Flush
		if !positions[placed{o, s.pos}] && (!inFlight || !positions[placed{o, s.pos + 1}]) {
			t.Fatalf("the outcome of %v is not seen at its position", s)
		}
		for i, content := range s.image.halves() {
			if o.copied[i/2] && !data[copied{o, i, content}] {
				t.Fatalf("half %d is never seen as in %v", i, s)
			}
		}
	}
}

func TestDevicesStatesDescribeTheirBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := machines().Draw(t, "machine")
		space := m.space()
		for s := range space.Enumerate(1) {
			im, changed := imageOf(s), []int64(nil)
			for b := range int64(diskBlocks) {
				if im[b] != m.base[b] {
					changed = append(changed, b)
				}
				if s.Agrees(space.InOrder(0), b) != (im[b] == m.base[b]) {
					t.Fatalf("%v: Agrees is wrong for block %d", im, b)
				}
			}
			if !slices.Equal(s.Changed(), changed) {
				t.Fatalf("%v: changed %v, want %v", im, s.Changed(), changed)
			}
			before, _ := s.Split(m.log)
			if got := replayed(m.base, m.joined(before)); got != im {
				t.Fatalf("the prefix gives %v, want %v", got, im)
			}
		}
	})
}

func TestDisksOfOddSizesAreTornBySector(t *testing.T) {
	first, second := bytes.Repeat([]byte{1}, 3*SectorSize), bytes.Repeat([]byte{2}, BlockSize)
	log := []Entry{{Disk: 1, Length: BlockSize, Data: bytes.Repeat([]byte{3}, BlockSize)}}
	space, err := NewSpace(log, Model{Unit: SectorSize}, bytes.NewReader(first), bytes.NewReader(slices.Clone(second)))
	if err != nil {
		t.Fatal(err)
	}
	states := slices.Collect(space.Enumerate(0))
	if len(states) != 9 || space.Count(AnyLoss).Int64() != 256 || space.FirstBlock(1) != 1 {
		t.Fatalf("%d states in order, %v in all, disk 1 at %d", len(states), space.Count(AnyLoss), space.FirstBlock(1))
	}
	for sectors, s := range states {
		copy(second, log[0].Data[:sectors*SectorSize])
		whole := slices.Concat(first, make([]byte, BlockSize-len(first)), second)
		images := map[Disk][]byte{s.Disk(0): first, s.Disk(1): second, io.NewSectionReader(s, 0, 1<<20): whole}
		for disk, want := range images {
			got := bytes.Repeat([]byte{9}, 3*BlockSize)
			if n, _ := disk.ReadAt(got, 0); !bytes.Equal(got[:n], want) {
				t.Errorf("with %d sectors landed, the image of %d bytes is wrong", sectors, len(want))
			}
		}
	}
}

func TestWhatADiscardLeavesAfterAFlush(t *testing.T) {
	for discards, want := range map[Discards][]image{
		DiscardsZero:   {{{0, 0}, {0, 0}}},
		DiscardsKeep:   {{{1, 1}, {0, 0}}},
		DiscardsEither: {{{0, 0}, {0, 0}}, {{1, 1}, {0, 0}}},
	} {
		m := machine{device: Model{Discards: discards}, starts: []int{0, 10}, base: image{{1, 1}, {1, 1}}, log: []Entry{
			{Kind: Discard, Length: 2 * BlockSize},
			{Offset: BlockSize, Length: BlockSize, Data: fill(0, 0)},
			{Kind: Flush},
			{Kind: Mark},
		}}
		var got []image
		for s := range m.space().After(len(m.log)).Enumerate(2) {
			got = append(got, imageOf(s))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s leaves %v, want %v", discards, got, want)
		}
	}
}

func TestNewSpaceRefusesWhatNoDeviceDoes(t *testing.T) {
	for _, c := range []struct {
		model Model
		entry Entry
		want  string
	}{
		{Model{Unit: 256}, Entry{}, "unit of 256"},
		{Model{Unit: 1536}, Entry{}, "unit of 1536"},
		{Model{Unit: 8192}, Entry{}, "unit of 8192"},
		{Model{}, Entry{Kind: Flush, Disk: 2}, "no disk 2"},
		{Model{}, Entry{Kind: Discard, Length: BlockSize + 1}, "outside the disk"},
	} {
		disk := bytes.NewReader(make([]byte, BlockSize))
		_, err := NewSpace([]Entry{c.entry}, c.model, disk, disk)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
