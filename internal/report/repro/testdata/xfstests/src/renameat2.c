/* A stand-in for xfstests' program: renameat2 [-n|-w|-x] OLD NEW */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	char option = argc > 3 ? argv[1][1] : 0;
	int flags = option == 'n' ? RENAME_NOREPLACE : option == 'w' ? RENAME_WHITEOUT : option == 'x' ? RENAME_EXCHANGE : 0;

	if (renameat2(AT_FDCWD, argv[argc - 2], AT_FDCWD, argv[argc - 1], flags) < 0)
		err(1, "renameat2");
	return 0;
}
