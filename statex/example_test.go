package statex_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/powercut/powercut/statex"
)

// journal recovers a disk whose block 0 commits the record in block 1.
type journal struct{}

func (journal) Recover(_ context.Context, state statex.State) (string, statex.Reads, error) {
	first := make([]byte, 1)
	if _, err := state.ReadAt(first, 0); err != nil || first[0] == 0 {
		return "nothing to replay", statex.Reads{Used: []int64{0}}, err
	}
	reads := statex.Reads{Used: []int64{0, 1}}
	if _, err := state.ReadAt(first, statex.BlockSize); err != nil || first[0] == 0 {
		return "commit without its record", reads, err
	}
	return "replayed", reads, nil
}

func (journal) Visit(class *statex.Class, result string, _ statex.Progress) bool {
	fmt.Printf("%s, lost %+v\n", result, class.First().Lost())
	return true
}

// Blocks 20 down to 1 and then the commit block are written with no flush between.
func ExampleExplore() {
	var entries []statex.Entry
	for block := int64(20); block >= 0; block-- {
		entries = append(entries,
			statex.Entry{Kind: statex.Write, Offset: block * statex.BlockSize, Length: 1, Data: []byte{1}})
	}
	space, err := statex.NewSpace(entries, statex.Model{}, io.NewSectionReader(statex.Overlay{}, 0, 1<<20))
	if err != nil {
		log.Fatal(err)
	}
	progress, err := statex.Explore(context.Background(), space,
		statex.Limits{Lose: statex.AnyLoss, Budget: 10, Workers: 1}, journal{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(progress.Decided, "of", progress.States, "states in", progress.Recoveries, "recoveries")
	// Output:
	// nothing to replay, lost []
	// replayed, lost []
	// commit without its record, lost [{Entry:19 Blocks:1 Of:1}]
	// 2097152 of 2097152 states in 3 recoveries
}
