dnl Checks that name the Debian package for whatever is missing.

AC_DEFUN([A2L_MISSING], [AC_MSG_ERROR([$1 was not found: install the Debian package $2])])

dnl A2L_REQUIRE_HEADER(HEADER, PACKAGE)
AC_DEFUN([A2L_REQUIRE_HEADER], [AC_CHECK_HEADER([$1], [], [A2L_MISSING([$1], [$2])], [/**/])])

dnl A2L_REQUIRE_LIBRARY(HEADER, LIBRARY, FUNCTION, PACKAGE)
AC_DEFUN([A2L_REQUIRE_LIBRARY],
[A2L_REQUIRE_HEADER([$1], [$4])
AC_CHECK_LIB([$2], [$3], [], [A2L_MISSING([lib$2], [$4])])])

dnl libiberty's headers include each other by bare name, so their folder must be on the path.
AC_DEFUN([A2L_LIBIBERTY],
[A2L_REQUIRE_LIBRARY([libiberty/demangle.h], [iberty], [expandargv], [libiberty-dev])
a2l_dir=`echo '#include <libiberty/demangle.h>' | $CC $CPPFLAGS -E - |
  sed -n 's|^# [[0-9]]* "\(.*\)/demangle\.h".*|\1|p' | head -n 1`
AC_SUBST([LIBIBERTY_CPPFLAGS], ["-isystem $a2l_dir"])])

dnl A2L_TRY_LIBBFD(LIBRARIES): adds them to LIBS if no libbfd has linked yet and they do.
AC_DEFUN([A2L_TRY_LIBBFD],
[AS_IF([test -z "$a2l_bfd"],
  [a2l_libs=$LIBS
  LIBS="$1 $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <bfd.h>]],
                                  [[return bfd_init() + ch_compress_zstd + !bfd_openr("", 0);]])],
                 [a2l_bfd="$1"], [LIBS=$a2l_libs])])])

dnl A2L_SHARED_NAME(LIBRARY): a command that prints the library's versioned file name, if any.
AC_DEFUN([A2L_SHARED_NAME],
[$CC $LDFLAGS -print-file-name=lib$1.so | xargs readlink -e | sed 's|.*/||'])

AC_DEFUN([A2L_LIBBFD],
[AC_ARG_WITH([bfd],
  [AS_HELP_STRING([--with-bfd=DIR], [use DIR/include/bfd.h and DIR/lib/libbfd.a])])
AC_ARG_ENABLE([multiarch],
  [AS_HELP_STRING([--disable-multiarch], [use the host's libbfd even if libbfd-multiarch exists])])
AC_ARG_ENABLE([static-bfd],
  [AS_HELP_STRING([--disable-static-bfd], [link libbfd, zlib and libzstd as shared libraries])])

AC_MSG_CHECKING([for libbfd 2.40 or later])
a2l_bfd=
AS_CASE([$with_bfd],
  [''|yes],
  [dnl Loading shared libraries is most of a short run.
  AS_IF([test "$enable_static_bfd" != no],
        [A2L_TRY_LIBBFD([-l:libbfd.a -l:libsframe.a -l:libz.a -l:libzstd.a])])
  AS_IF([test "$enable_multiarch" != no], [A2L_TRY_LIBBFD([-lbfd-multiarch])])
  A2L_TRY_LIBBFD([-lbfd])],
  [dnl DIR may hold other libraries' headers too, so only BFD's are put on the path.
  AS_IF([test -f "$with_bfd/include/bfd.h"], [],
        [AC_MSG_ERROR([--with-bfd: $with_bfd/include/bfd.h does not exist])])
  with_bfd=`cd "$with_bfd" && pwd`
  AS_MKDIR_P([bfd-include])
  for a2l_header in bfd.h ansidecl.h symcat.h diagnostics.h; do
    test ! -f "$with_bfd/include/$a2l_header" || cp "$with_bfd/include/$a2l_header" bfd-include
  done
  CPPFLAGS="-isystem `pwd`/bfd-include $CPPFLAGS"
  A2L_TRY_LIBBFD([$with_bfd/lib/libbfd.a $with_bfd/lib/libsframe.a -lz])
  A2L_TRY_LIBBFD([$with_bfd/lib/libbfd.a -lsframe -lz])])
AC_MSG_RESULT([${a2l_bfd:-no}])
AS_IF([test -z "$a2l_bfd"],
      [A2L_MISSING([libbfd 2.40 or later], [binutils-multiarch-dev (or binutils-dev)])])

dnl No installed header has the version; the library's name or its messages do.
AC_MSG_CHECKING([the version of libbfd])
AS_CASE([$with_bfd],
  [''|yes],
  [a2l_version=`A2L_SHARED_NAME([bfd]) | sed -n 's/libbfd-\([[0-9]][[0-9.]]*[[0-9]]\).*/\1/p'`],
  [a2l_version=`strings -a "$with_bfd/lib/libbfd.a" |
    sed -n 's/.*(GNU Binutils[[^)]]*) \([[0-9]][[0-9.]]*\).*/\1/p' | head -n 1`])
AC_MSG_RESULT([${a2l_version:=of unknown version}])
AC_DEFINE_UNQUOTED([LIBBFD_VERSION], ["$a2l_version"], [The version of libbfd.])

AS_CASE([$enable_multiarch,$a2l_bfd], [no,*], [], [*,-l:libbfd.a*],
  [AC_MSG_CHECKING([for a multiarch libbfd to load on demand])
  a2l_multiarch=`A2L_SHARED_NAME([bfd-multiarch])`
  AC_MSG_RESULT([${a2l_multiarch:-no}])
  AS_IF([test -n "$a2l_multiarch"],
        [dnl Under -rdynamic, it would otherwise call into the copy that is linked in.
        LIBS="-Wl,--exclude-libs=libbfd.a:libiberty.a $LIBS"
        AC_DEFINE_UNQUOTED([MULTIARCH_LIBBFD], ["$a2l_multiarch"],
                            [The libbfd to load for other machines' files.])])])

dnl See src/object/libbfd.c. Nothing can be linked without our code after this.
AS_CASE([$a2l_bfd], [*/libbfd.a*],
  [LIBS="-Wl,--wrap=objalloc_free $LIBS"
  AC_DEFINE([WRAP_OBJALLOC_FREE], [1], [Define if libbfd may be newer than libiberty.])])])
