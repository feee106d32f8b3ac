package pool

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/internal/guest/coverage"
)

func TestHitsGoToTheRunThatHadThem(t *testing.T) {
	var c Coverage
	mkfs, write := []coverage.Hit{{Point: 1}}, []coverage.Hit{{Point: 2}}
	c.AddSetUp(mkfs)
	first, second := c.Claim(write), c.Claim(write)
	c.Release(first)
	third := c.Claim(write)
	if !slices.Equal(first, write) || second != nil || !slices.Equal(third, write) {
		t.Errorf("three runs have %v, %v and %v", first, second, third)
	}
	if got := c.TakeSetUp(); !slices.Equal(got, mkfs) || c.TakeSetUp() != nil {
		t.Errorf("the set-up has %v", got)
	}
}
