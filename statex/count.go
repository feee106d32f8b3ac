package statex

import (
	"math/big"
	"slices"
)

// count returns the number of members, without those that an earlier interval counts.
func (c *Class) count() *big.Int {
	var n *big.Int
	if c.lose == AnyLoss {
		n = c.countVersions(c.in.endPiece)
	} else {
		n = c.countLimited()
	}
	if !c.keepsOwn() && !c.in.opening {
		n.Sub(n, c.countEarlier())
	}
	return n
}

// countEarlier counts the members in which none of the interval's own writes has landed.
func (c *Class) countEarlier() *big.Int {
	if c.lose == AnyLoss {
		return c.countVersions(c.in.firstPiece)
	}
	dropped, free := c.writesBefore(c.in.firstWrite)
	return subsets(free, 0, c.lose-dropped)
}

// countVersions counts the ways to give each block that is not pinned its flushed content or a piece before end.
func (c *Class) countVersions(end int) *big.Int {
	pinned := c.pinned()
	blocksWith := map[int]int64{} // each number of choices; a large discard has too many blocks to multiply one by one
	for b, versions := range c.in.versions {
		choices, _ := slices.BinarySearch(versions, end)
		if choices > 0 && !pinned[b] {
			blocksWith[choices+1]++
		}
	}
	n := big.NewInt(1)
	for choices, blocks := range blocksWith {
		n.Mul(n, new(big.Int).Exp(big.NewInt(int64(choices)), big.NewInt(blocks), nil))
	}
	return n
}

// writesBefore counts, of the unflushed writes before next, those that every member has lost and
// those that a member is free to lose or not. next is c.nextWrite().
func (c *Class) writesBefore(next int) (dropped, free int) {
	dropped, _ = slices.BinarySearch(c.dropped, next)
	return dropped, len(c.in.carried) + next - c.in.firstWrite - len(c.kept) - dropped
}

// countLimited counts the prefixes of the log, and then, for each choice of a
// newest write, the ways to lose some of the earlier ones.
func (c *Class) countLimited() *big.Int {
	lastCut := c.in.endPiece
	if len(c.missing) > 0 {
		lastCut = c.missing[0]
	}
	n := big.NewInt(int64(max(lastCut-c.cut+1, 0)))
	if c.split {
		return n
	}
	lose, next := min(c.lose, c.in.unflushed()), c.nextWrite()
	dropped, free := c.writesBefore(next)
	n.Add(n, subsets(free, max(1-dropped, 0), lose-dropped))
	// Each round counts the members whose newest write lies between next and the following dropped write.
	// That write and the ones lost before it form a subset of the free writes with a member in this range.
	for ; dropped <= lose && next < c.in.endWrite; dropped++ {
		end := c.in.endWrite
		if dropped < len(c.dropped) {
			end = c.dropped[dropped]
		}
		least, most := max(1-dropped, 0)+1, lose-dropped+1
		n.Sub(n, subsets(free, least, most))
		free, next = free+end-next, end+1
		n.Add(n, subsets(free, least, most))
	}
	return n
}

// subsets returns the number of ways to pick from least to most of n things.
func subsets(n, least, most int) *big.Int {
	sum, ways := new(big.Int), big.NewInt(1)
	for k := 0; k <= min(most, n); k++ {
		if k >= least {
			sum.Add(sum, ways)
		}
		ways.Mul(ways, big.NewInt(int64(n-k))).Quo(ways, big.NewInt(int64(k+1)))
	}
	return sum
}
