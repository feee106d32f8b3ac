package workload

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// Verb names an operation as it is spelled in a workload.
type Verb string

// The operations that every file system takes. A spec's short names, such as
// snapshot, all become Ioctl.
const (
	Creat       Verb = "creat"
	Mkdir       Verb = "mkdir"
	Rmdir       Verb = "rmdir"
	Unlink      Verb = "unlink"
	Mkfifo      Verb = "mkfifo"
	Mknod       Verb = "mknod"
	Link        Verb = "link"
	Symlink     Verb = "symlink"
	Rename      Verb = "rename"
	Exchange    Verb = "exchange"
	Noreplace   Verb = "noreplace"
	Whiteout    Verb = "whiteout"
	Write       Verb = "write"
	Dwrite      Verb = "dwrite"
	Swrite      Verb = "swrite"
	Dswrite     Verb = "dswrite"
	Uringwrite  Verb = "uringwrite"
	Uringdwrite Verb = "uringdwrite"
	Aiowrite    Verb = "aiowrite"
	Aiodwrite   Verb = "aiodwrite"
	Atomicwrite Verb = "atomicwrite"
	Mwrite      Verb = "mwrite"
	Append      Verb = "append"
	Truncate    Verb = "truncate"
	Falloc      Verb = "falloc"
	Clone       Verb = "clone"
	Copy        Verb = "copy"
	Read        Verb = "read"
	Chmod       Verb = "chmod"
	Chown       Verb = "chown"
	Utimes      Verb = "utimes"
	Setxattr    Verb = "setxattr"
	Removexattr Verb = "removexattr"
	Fsync       Verb = "fsync"
	Fdatasync   Verb = "fdatasync"
	Msync       Verb = "msync"
	Sync        Verb = "sync"
	Syncrange   Verb = "syncrange"
	Writeback   Verb = "writeback"
	Freeze      Verb = "freeze"
	Thaw        Verb = "thaw"
	Open        Verb = "open"
	Tmpfile     Verb = "tmpfile"
	Linkfd      Verb = "linkfd"
	Close       Verb = "close"
	Dropcaches  Verb = "dropcaches"
	Settle      Verb = "settle"
	Remount     Verb = "remount"
	Reconfigure Verb = "reconfigure"
	Crash       Verb = "crash"
	Hold        Verb = "hold"
	Wait        Verb = "wait"
	Fail        Verb = "fail"
	Fill        Verb = "fill"
	Ioctl       Verb = "ioctl"
)

// verbTable has a row for every verb but Ioctl, whose arguments and effect come from a spec.
var verbTable = []verbRow{
	{verb: Creat, args: args(pathArg("P")), example: "creat %", effect: Effect{
		Path: OpenedOrCreated, Makes: RegularFile, OnFile: true, Flags: syscall.O_CREAT, Role: Setup}},
	{verb: Mkdir, args: args(pathArg("P")), example: "mkdir %", effect: Effect{
		Path: Created, Makes: Directory, Role: Setup}},
	{verb: Rmdir, args: args(pathArg("P")), example: "mkdir %;rmdir %", effect: Effect{
		Path: Removed, OnDirectory: true, CountsAs: Unlink}},
	{verb: Unlink, args: args(pathArg("P")), example: "creat %;unlink %", effect: Effect{
		Path: Removed}},
	{verb: Mkfifo, args: args(pathArg("P")), example: "mkfifo %", effect: Effect{
		Path: Created, Makes: FIFO, Simpler: Creat}},
	{verb: Mknod, args: mknodArgs(), example: "mknod % c 240 1", adjust: adjustMknod, effect: Effect{
		Path: Created, Simpler: Creat}},
	{verb: Link, args: oldNewArgs, example: "creat %;link % %x", effect: Effect{
		Dest: GetsSource, Exclusive: true}},
	{verb: Symlink, args: args(targetArg, pathArg("NEW")), example: "symlink target %", effect: Effect{
		Path: Created, Makes: SymbolicLink, Simpler: Creat}},
	{verb: Rename, args: oldNewArgs, example: "creat %;rename % %x", effect: Effect{
		Path: Removed, Dest: GetsSource}},
	{verb: Exchange, args: args(pathArg("A"), destArg("B")), example: "creat %;creat %x;exchange % %x", effect: Effect{
		Path: GetsDest, Dest: GetsSource, CountsAs: Rename}},
	{verb: Noreplace, args: oldNewArgs, example: "creat %;noreplace % %x", effect: Effect{
		Path: Removed, Dest: GetsSource, Exclusive: true, Simpler: Rename, CountsAs: Rename}},
	// A whiteout is a character device with the number 0:0.
	{verb: Whiteout, args: oldNewArgs, example: "creat %;whiteout % %x", effect: Effect{
		Path: Created, Makes: CharDevice, Dest: GetsSource, Simpler: Rename}},

	{verb: Write, args: writeArgs, example: "write % 0 8k", effect: Effect{
		Path: OpenedOrCreated, Makes: RegularFile, OnFile: true, Flags: create, Data: Overwrites, Role: Basic}},
	{verb: Dwrite, args: writeArgs, example: withData + "dwrite % 0 4k", effect: Effect{
		Path: OpenedOrCreated, Makes: RegularFile, OnFile: true, Flags: create | syscall.O_DIRECT, Data: Overwrites,
		Simpler: Write}},
	{verb: Swrite, args: writeArgs, example: "swrite % 0 4k", effect: Effect{
		Path: OpenedOrCreated, Makes: RegularFile, OnFile: true, Flags: create | syscall.O_SYNC, Data: Overwrites,
		Persists: PersistsInode, Ranged: true, Simpler: Write, Role: Basic}},
	{verb: Dswrite, args: writeArgs, example: withData + "dswrite % 0 4k", effect: Effect{
		Path: OpenedOrCreated, Makes: RegularFile, OnFile: true, Flags: create | syscall.O_DIRECT | syscall.O_SYNC,
		Data: Overwrites, Persists: PersistsInode, Ranged: true, Simpler: Write, CountsAs: Dwrite}},
	{verb: Uringwrite, args: writeArgs, example: "uringwrite % 0 4k", effect: dsyncWrite(ByIOUring, 0, 0)},
	{verb: Uringdwrite, args: writeArgs, example: withData + "uringdwrite % 0 4k",
		effect: dsyncWrite(ByIOUring, syscall.O_DIRECT, 0)},
	{verb: Aiowrite, args: writeArgs, example: "aiowrite % 0 4k", effect: dsyncWrite(ByAIO, 0, 0)},
	{verb: Aiodwrite, args: writeArgs, example: withData + "aiodwrite % 0 4k",
		effect: dsyncWrite(ByAIO, syscall.O_DIRECT, 0)},
	// It has no example, since whether it succeeds depends on the kernel and the disk.
	{verb: Atomicwrite, args: args(fileArg("P"), offsetArg("OFF"), atomicLengthArg, fillArg),
		effect: dsyncWrite(BySystemCall, syscall.O_DIRECT, unix.RWF_ATOMIC)},
	{verb: Mwrite, args: writeArgs, example: withData + "mwrite % 0 4k", effect: Effect{
		OnFile: true, Flags: syscall.O_RDWR, Mapped: true, Data: Overwrites, Simpler: Write, Role: Basic}},
	{verb: Append, args: args(fileArg("P"), lengthArg("LEN"), fillArg), example: "append % 4k", effect: Effect{
		Path: OpenedOrCreated, Makes: RegularFile, OnFile: true, Flags: create | syscall.O_APPEND, Data: Appends,
		Simpler: Write, Role: Basic}},
	{verb: Truncate, args: args(fileArg("P"), lengthArg("SIZE")), example: withData + "truncate % 4k", effect: Effect{
		OnFile: true, Flags: syscall.O_RDWR, Data: Resizes}},
	{verb: Falloc, args: args(fileArg("P"), fallocArg, offsetArg("OFF"), lengthArg("LEN")), effect: Effect{
		OnFile: true, Flags: syscall.O_RDWR, Data: Fallocates}},
	{verb: Clone, args: copyArgs, example: withData + "clone % 0 %x 0 4k", effect: Effect{
		Dest: OpenedOrCreated, Makes: RegularFile, OnFile: true, Data: Copies}},
	{verb: Copy, args: copyArgs, example: withData + "copy % 0 %x 0 4k", effect: Effect{
		Dest: OpenedOrCreated, Makes: RegularFile, OnFile: true, Data: Copies}},
	{verb: Read, args: rangeArgs, example: withData + "read % 0 4k", effect: Effect{
		OnFile: true, Role: Setup}},

	{verb: Chmod, args: args(fileArg("P"), modeArg), example: "creat %;chmod % 750", effect: Effect{
		OnFile: true, Attribute: SetsMode}},
	{verb: Chown, args: args(fileArg("P"), uidArg, gidArg), example: "creat %;chown % 1000 1000", effect: Effect{
		OnFile: true, Attribute: SetsOwner}},
	{verb: Utimes, args: args(fileArg("P"), secondsArg), example: "creat %;utimes % 1000000000", effect: Effect{
		OnFile: true, Attribute: SetsTimes}},
	{verb: Setxattr, args: args(fileArg("P"), xattrArg, valueArg), example: withXattr, effect: Effect{
		OnFile: true, Attribute: SetsXattr}},
	{verb: Removexattr, args: args(fileArg("P"), xattrArg), example: withXattr + ";removexattr % user.a",
		effect: Effect{OnFile: true, Attribute: RemovesXattr, CountsAs: Setxattr}},

	// sync_file_range, close and O_DIRECT alone promise nothing: see sync_file_range(2), close(2) and open(2).
	{verb: Fsync, args: args(fileArg("P")), example: withData + "fsync %", effect: Effect{
		OnFile: true, Persists: PersistsInode, Role: Basic}},
	{verb: Fdatasync, args: args(fileArg("P")), example: withData + "fdatasync %", effect: Effect{
		OnFile: true, Persists: PersistsData, Simpler: Fsync, Role: Basic}},
	{verb: Msync, args: rangeArgs, example: withData + "msync % 0 4k", effect: Effect{
		OnFile: true, Flags: syscall.O_RDWR, Mapped: true, Persists: PersistsData, Ranged: true,
		Simpler: Fsync, Role: Basic}},
	{verb: Syncrange, args: rangeArgs, example: withData + "syncrange % 0 4k", effect: Effect{
		OnFile: true, Role: Basic}},
	{verb: Writeback, args: rangeArgs, example: withData + "writeback % 0 4k", effect: Effect{
		OnFile: true, Simpler: Syncrange, Role: Basic}},
	{verb: Sync, example: "sync", effect: Effect{Persists: PersistsAll, Role: Basic}},

	{verb: Freeze, effect: Effect{Mount: Freezes, Persists: PersistsAll, Role: Basic}},
	{verb: Thaw, effect: Effect{Mount: Thaws, Role: Setup}},
	{verb: Dropcaches, example: "dropcaches", effect: Effect{Mount: DropsCaches}},
	{verb: Settle, effect: Effect{Mount: AwaitsBackground}},
	{verb: Remount, args: args(optionsArg.onlyIf(hasOptions)), effect: Effect{
		Mount: Remounts, Persists: PersistsAll, Simpler: Sync, Role: Basic}},
	// mount(2) does not say that MS_REMOUNT syncs.
	{verb: Reconfigure, args: args(optionsArg), effect: Effect{Mount: Reconfigures}},
	{verb: Crash, effect: Effect{Mount: Crashes}},

	// A fail does nothing in the guest. The recording has the disk fail the request.
	{verb: Fail, args: requestArgs},
	{verb: Fill, args: args(fileArg("P")), effect: Effect{
		Path: OpenedOrCreated, Makes: RegularFile, OnFile: true, Flags: create}},

	{verb: Open, args: args(handleArg, pathArg("P")), effect: Effect{
		Path: OpenedOrCreated, Makes: RegularFile, Handle: OpensHandle, Role: Setup}},
	{verb: Tmpfile, args: args(handleArg, pathArg("DIR")), effect: Effect{
		Makes: RegularFile, Handle: OpensHandle, CountsAs: Unlink}},
	{verb: Linkfd, args: args(handleArg, destArg("NEW")), effect: Effect{
		Dest: GetsSource, Exclusive: true, OnFile: true, CountsAs: Link}},
	{verb: Close, args: args(handleArg), effect: Effect{Handle: ClosesHandle, Role: Setup}},

	// These do nothing in the guest. The recording acts on them: see Window.
	{verb: Hold, args: requestArgs},
	{verb: Wait, effect: Effect{Role: Setup}},
}

// What several rows share.
const (
	create    = syscall.O_RDWR | syscall.O_CREAT
	withData  = "write % 0 16k;"
	withXattr = "creat %;setxattr % user.a b"
)

// dsyncWrite is the effect of a write with RWF_DSYNC, and further flags for open(2) and for pwritev2(2).
func dsyncWrite(by Submission, openFlags, writeFlags int) Effect {
	e := Effect{
		Path: OpenedOrCreated, Makes: RegularFile, OnFile: true, Flags: create | openFlags, Data: Overwrites,
		Submit: by, WriteFlags: unix.RWF_DSYNC | writeFlags, Persists: PersistsData, Ranged: true,
		Simpler: Swrite, CountsAs: Write, Role: Basic,
	}
	if openFlags&syscall.O_DIRECT != 0 {
		e.Simpler, e.CountsAs, e.Role = Dswrite, Dwrite, Ingredient
	}
	return e
}

func mknodArgs() []argument {
	const maxMajor, maxMinor = 1<<12 - 1, 1<<20 - 1 // the kernel's dev_t has 32 bits
	isDevice := func(o *Op) bool { return o.Node != SocketNode }
	return args(
		pathArg("P"),
		choiceArg("TYPE", []NodeType{CharNode, BlockNode, SocketNode}, func(o *Op) *NodeType { return &o.Node }),
		numberArg("MAJOR", maxMajor, func(o *Op) *uint32 { return &o.Major }).onlyIf(isDevice),
		numberArg("MINOR", maxMinor, func(o *Op) *uint32 { return &o.Minor }).onlyIf(isDevice),
	)
}

func adjustMknod(o Op, e Effect) Effect {
	switch o.Node {
	case CharNode:
		e.Makes, e.Rdev = CharDevice, unix.Mkdev(o.Major, o.Minor)
	case BlockNode:
		e.Makes, e.Rdev = BlockDevice, unix.Mkdev(o.Major, o.Minor)
	case SocketNode:
		e.Makes = Socket
	}
	return e
}
