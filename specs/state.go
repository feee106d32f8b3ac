package specs

// State is a property of an inode that only an ioctl shows, and that counts as part of the tree.
type State struct {
	Name string
}
