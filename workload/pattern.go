package workload

// Pattern gives the 8 bytes that fill 4 KiB block number block of a file when
// this operation is Ops[index]: the byte at offset o is Pattern(index, o/4096)[o%8].
//
// Without a Fill no byte is zero, and no two pairs of an index below 65,025 and
// a block below 2^47 share a pattern. Neighbouring operations, and neighbouring
// blocks, differ in every byte, so that even a one-byte overwrite shows.
// Saved findings depend on these values: they never change.
func (o Op) Pattern(index int, block int64) [8]byte {
	if o.HasFill {
		return [8]byte{o.Fill, o.Fill, o.Fill, o.Fill, o.Fill, o.Fill, o.Fill, o.Fill}
	}
	// Each byte is a digit in base 255, plus one. Every weight is coprime to 255.
	// Bytes 0 and 1 fix the lowest digits of index and block; the others each add one higher digit.
	const base = 255
	indexWeight := [8]uint64{37, 38, 59, 101, 151, 173, 199, 233}
	blockWeight := [8]uint64{1, 1, 29, 53, 79, 107, 139, 191}
	i, b := uint64(index+o.Moved), uint64(block)
	higher := [8]uint64{2: i / base}
	for k, rest := 3, b/base; k < len(higher); k, rest = k+1, rest/base {
		higher[k] = rest
	}
	i, b = i%base, b%base
	var pattern [8]byte
	for k := range pattern {
		pattern[k] = byte(1 + (indexWeight[k]*(i+1)+blockWeight[k]*b+higher[k])%base)
	}
	return pattern
}
