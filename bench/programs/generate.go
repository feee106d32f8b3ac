package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A way is one way to save, append, move or delete. In its commands, $F is a file with the output of $OLD,
// $G is a name that is free, $D is the folder of both, and $NEW prints other data.
type way struct {
	name, program string
	// truth is a check that accepts just the states in which nothing is lost. It is not given to the oracle.
	truth string
}

const (
	oldOrNew   = `is "$OLD" $F || is "$NEW" $F`
	eitherName = `is "$OLD" $F || is "$OLD" $G`
	oldOrMade  = `is "$OLD" $F || is "$OLD | rev" $G`
)

func safeWays() []way {
	return []way{
		{name: "save", program: `$NEW > $G; sync $G; mv $G $F; sync $D`},
		{name: "save, with no fsync of the folder", program: `$NEW > $G; sync $G; mv $G $F`},
		{name: "save with fdatasync", program: `$NEW > $G; sync -d $G; mv $G $F; sync $D`},
		{name: "save with sync", program: `$NEW > $G; sync; mv $G $F; sync`},
		{name: "save with O_SYNC", program: `$NEW | dd of=$G bs=64k oflag=sync status=none; mv $G $F; sync $D`},
		{name: "save twice", program: `for i in 1 2; do { $NEW; echo $i; } > $G; sync $G; mv $G $F; done`},
		{name: "save a changed copy", program: `cp $F $G; $NEW >> $G; sync $G; mv $G $F`},
		{name: "save with a linked backup", program: `ln $F $F.bak; sync $D; $NEW > $G; sync $G; mv $G $F; sync $D`},
		{name: "append", program: `$NEW >> $F`},
		{name: "append with fsync", program: `$NEW >> $F; sync $F; $OLD >> $F; sync $F`},
		{name: "empty durably, and append", program: `: > $F; sync $F; $NEW >> $F`},
		{name: "rename", program: `mv $F $G`},
		{name: "append and rename", program: `$NEW >> $F; mv $F $G`},
		{name: "rotate", program: `mv $F $G; $NEW >> $F`},
		{name: "move by a synced copy", program: `cp $F $G; sync $G $D; rm $F`},
		{name: "convert, sync and delete", program: `rev $F | cat > $G; sync $G $D; rm $F; sync $D`},
		{name: "copy", program: `cat $F > $G`},
		{name: "create", program: `$NEW > $G`},
		{name: "delete", program: `rm $F`},
		{name: "delete beside a new file", program: `$NEW > $G; rm $F`},
		{name: "delete durably, and create", program: `rm $F; sync $D; $NEW > $F`},
		{name: "use a scratch file", program: `cat $F > $G; wc -c $G > /dev/null; rm $G`},
	}
}

func unsafeWays() []way {
	return []way{
		{"overwrite", `$NEW > $F`, oldOrNew},
		{"overwrite with fsync", `$NEW > $F; sync $F $D`, oldOrNew},
		{"overwrite from a synced copy", `$NEW > $G; sync $G; cat $G > $F; rm $G`, oldOrNew},
		{"rename with no fsync", `$NEW > $G; mv $G $F`, oldOrNew},
		{"rename, and fsync too late", `$NEW > $G; mv $G $F; sync $D $F`, oldOrNew},
		{"unlink and write", `rm $F; $NEW > $F; sync $F $D`, oldOrNew},
		{"unlink and rename", `$NEW > $G; sync $G; rm $F; mv $G $F`, oldOrNew},
		{"rename away and write", `mv $F $G; $NEW > $F; sync $F; rm $G`, oldOrNew},
		{"append by a rewrite", `x=$(cat $F); { echo "$x"; $NEW; } > $F`, `is "$OLD" $F || is "{ $OLD; $NEW; }" $F`},
		{"move by a copy", `cat $F > $G; rm $F`, eitherName},
		{"move by a copy, and fsync only the folder", `cat $F > $G; rm $F; sync $D`, eitherName},
		{"move by a copy, and fsync too late", `cat $F > $G; rm $F; sync $G`, eitherName},
		{"copy and truncate", `cat $F > $G; : > $F; sync $F`, eitherName},
		{"convert and delete", `rev $F | cat > $G; rm $F`, oldOrMade},
		{"compress and delete", `gzip -nc $F > $G; rm $F`, `is "$OLD" $F || is "$OLD | gzip -n" $G`},
		{"delete and convert", `x=$(rev $F); rm $F; echo "$x" > $G`, oldOrMade},
	}
}

// generate builds a program of up to three steps on files of their own. With unsafe, one of them is so.
func generate(random *rand.Rand, unsafe bool) program {
	p := program{Setup: "mkdir sub; seq 300 > bystander"}
	steps := 1 + random.IntN(3)
	bad := random.IntN(steps)
	var names, commands []string
	for i := range steps {
		ways := safeWays()
		if unsafe && i == bad {
			ways = unsafeWays()
		}
		w, dir := ways[random.IntN(len(ways))], []string{".", "sub"}[random.IntN(2)]
		values := strings.NewReplacer("$F", fmt.Sprintf("%s/f%d", dir, i), "$G", fmt.Sprintf("%s/g%d", dir, i),
			"$D", dir, "$OLD", data(random, 1), "$NEW", data(random, 2))
		p.Setup += values.Replace("; $OLD > $F")
		names, commands = append(names, w.name), append(commands, values.Replace(w.program))
		if w.truth != "" {
			p.Truth = `is() { eval "$1" | cmp -s - "$2"; }; ` + values.Replace(w.truth)
		}
	}
	p.name, p.Program = strings.Join(names, "; "), strings.Join(commands, "; ")
	return p
}

// data returns a command that prints from a few bytes to a few blocks, which start with a digit.
func data(random *rand.Rand, digit int) string {
	first := digit*1000 + random.IntN(1000)
	return fmt.Sprint("seq ", first, " ", first+[]int{0, 3, 100, 3000}[random.IntN(4)])
}
