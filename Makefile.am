ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DDEBUGDIR='"$(libdir)/debug"' \
	-I$(srcdir)/src $(LIBIBERTY_CPPFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra

include src/Makefile.inc
