AC_PREREQ([2.69])
AC_INIT([fast-addr2line], [1.2.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Werror -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB

A2L_REQUIRE_HEADER([dwarf.h], [libdw-dev])
A2L_DEBUGINFOD
A2L_ISAL
A2L_REQUIRE_LIBRARY([zlib.h], [z], [inflate], [zlib1g-dev])
A2L_REQUIRE_LIBRARY([zstd.h], [zstd], [ZSTD_decompressStream], [libzstd-dev])
A2L_REQUIRE_LIBRARY([lzma.h], [lzma], [lzma_stream_decoder], [liblzma-dev])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([dlopen], [dl])
A2L_ATOMICS
A2L_JSON
A2L_PACKED_RELOCATIONS
A2L_LIBIBERTY
A2L_LIBBFD
A2L_LIBOPCODES
AC_DEFINE_UNQUOTED([MULTIARCH], ["`$CC -print-multiarch 2>/dev/null`"],
  [The folder below /usr/lib with this machine's libraries, or nothing.])
A2L_LLVM_DEMANGLER
dnl The cache of indexes tells one build of the program from another by this.
LIBS="-Wl,--build-id $LIBS"
dnl See src/base/memory.c.
LIBS="-Wl,--wrap=xmalloc,--wrap=xrealloc $LIBS"

dnl Only the tests need Check, so its absence is an error only for `make check'.
CHECK_CFLAGS=`${PKG_CONFIG-pkg-config} --cflags check 2>/dev/null`
CHECK_LIBS=`${PKG_CONFIG-pkg-config} --libs check 2>/dev/null`
AS_IF([test -z "$CHECK_LIBS"],
      [AC_MSG_WARN([`make check' needs Check: install the Debian packages check and pkg-config])])
AC_SUBST([CHECK_CFLAGS])
AC_SUBST([CHECK_LIBS])

dnl The system's Python comes first, as it is the one that Debian's pytest is installed for.
AC_ARG_VAR([PYTHON], [Python 3, for the end-to-end tests and the benchmarks])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin$PATH_SEPARATOR$PATH])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
