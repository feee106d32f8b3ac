package statex

import (
	"math/big"
	"slices"
)

// count returns the number of members. The state in which nothing has landed
// is the last state of the interval before, and is counted there.
func (c *Class) count() *big.Int {
	n := big.NewInt(1)
	if c.lose == AnyLoss {
		pinned := c.pinned()
		for b, versions := range c.in.versions {
			if !pinned[b] {
				n.Mul(n, big.NewInt(int64(len(versions)+1)))
			}
		}
	} else {
		n = c.countLimited()
	}
	if len(c.kept) == 0 && !c.in.opening {
		n.Sub(n, big.NewInt(1))
	}
	return n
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
	// Of the writes before next, dropped are lost for certain, and free may be.
	lose := min(c.lose, c.in.endWrite-c.in.firstWrite)
	next, dropped, free := c.in.firstWrite, 0, 0
	if len(c.kept) > 0 {
		next = c.kept[len(c.kept)-1] + 1
		dropped, _ = slices.BinarySearch(c.dropped, next)
		free = next - c.in.firstWrite - len(c.kept) - dropped
		n.Add(n, subsets(free, max(1-dropped, 0), lose-dropped))
	}
	// Up to the next dropped write, the newest and those lost before it are one
	// subset of the free writes, with at least one member from this stretch.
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
