package trace

// Counts says how often each byte value occurs.
type Counts [256]int64

// Add counts data too.
func (c *Counts) Add(data []byte) {
	for _, b := range data {
		c[b]++
	}
}

// Size returns the number of bytes.
func (c *Counts) Size() int64 { return c[0] + c.Data() }

// Data returns the number of bytes that can be lost.
func (c *Counts) Data() int64 { return c.MissingFrom(&Counts{}) }

// MissingFrom returns how many bytes of c have no partner in other. Zeros need none: they may be holes, or room to
// fill.
func (c *Counts) MissingFrom(other *Counts) (n int64) {
	for value := 1; value < len(c); value++ {
		n += max(c[value]-other[value], 0)
	}
	return n
}

// File is a regular file, under the first of its names.
type File struct {
	Path   string
	Counts Counts
}

// Tree is all regular files of a file system.
type Tree []*File

// Counts returns those of all files together.
func (t Tree) Counts() (sum Counts) {
	for _, f := range t {
		for value, count := range f.Counts {
			sum[value] += count
		}
	}
	return sum
}
