package pipeline

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/internal/coverage"
)

func TestHitsGoToTheRunThatHadThem(t *testing.T) {
	s := &Session{harvest: &harvest{seen: map[coverage.Point]bool{}}}
	mkfs, write := []coverage.Hit{{Point: 1}}, []coverage.Hit{{Point: 2}}
	var first, second, third tally
	s.harvest.add(nil, mkfs)
	s.harvest.add(&first, write)
	s.harvest.add(&second, write)
	s.Release(first.hits)
	s.harvest.add(&third, write)
	if !slices.Equal(first.hits, write) || second.hits != nil || !slices.Equal(third.hits, write) {
		t.Errorf("three runs have %v, %v and %v", first.hits, second.hits, third.hits)
	}
	if got := s.SetUpHits(); !slices.Equal(got, mkfs) || s.SetUpHits() != nil {
		t.Errorf("the set-up has %v", got)
	}
}
