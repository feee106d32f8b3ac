package campaign

import (
	"testing"

	"github.com/powercut/powercut/internal/campaign/work"
)

func TestACampaignThatLacksTheAddedColumns(t *testing.T) {
	db, _, err := openDB("", "")
	check(t, err)
	defer db.Close()
	var read, resumed []Entry
	onDisks := Entry{Input: work.Input{Variant: work.Variant{Disks: "raid1", Device: work.FUA}, Text: "sync\n"}}
	check(t, transact(db, func(tx *transaction) {
		tx.exec(schema)
		tx.exec("INSERT INTO corpus (mkfs, mount, base, text, points, time) VALUES ('', 'sync', '', 'sync', 1, 1)")
		read = tx.corpus()
		tx.addColumns()
		tx.addColumns()
		new(Campaign).addToCorpus(tx, onDisks)
		resumed = tx.corpus()
	}))
	if len(read) != 1 || read[0].Variant != (work.Variant{Mount: "sync"}) {
		t.Fatalf("a reader gets %+v", read)
	}
	if len(resumed) != 2 || resumed[0] != read[0] || resumed[1].Input != onDisks.Input {
		t.Errorf("after a resume there is %+v", resumed)
	}
}
