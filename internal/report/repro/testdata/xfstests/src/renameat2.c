/* A stand-in for xfstests' program: renameat2 [-x] OLD NEW */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	if (renameat2(AT_FDCWD, argv[argc - 2], AT_FDCWD, argv[argc - 1], argc > 3 ? RENAME_EXCHANGE : 0) < 0)
		err(1, "renameat2");
	return 0;
}
