dnl Checks that name the Debian package for whatever is missing.

AC_DEFUN([A2L_MISSING], [AC_MSG_ERROR([$1 was not found: install the Debian package $2])])

dnl A2L_REQUIRE_HEADER(HEADER, PACKAGE)
AC_DEFUN([A2L_REQUIRE_HEADER], [AC_CHECK_HEADER([$1], [], [A2L_MISSING([$1], [$2])], [/**/])])

dnl A2L_REQUIRE_LIBRARY(HEADER, LIBRARY, FUNCTION, PACKAGE)
AC_DEFUN([A2L_REQUIRE_LIBRARY],
[A2L_REQUIRE_HEADER([$1], [$4])
AC_CHECK_LIB([$2], [$3], [], [A2L_MISSING([lib$2], [$4])])])

dnl A2L_OPTIONAL(NAME, PACKAGE, WHAT-IS-LOST, CHECK): adds --with-NAME, which insists on the library,
dnl and --without-NAME. CHECK sets a2l_found to yes if it is there.
AC_DEFUN([A2L_OPTIONAL],
[AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [$3])])
a2l_found=no
AS_IF([test "$with_$1" != no], [$4])
AS_CASE([$a2l_found,$with_$1],
  [no,yes], [A2L_MISSING([$1], [$2])],
  [no,], [AC_MSG_WARN([without the Debian package $2, $3])])])

dnl The library is loaded on demand, so the build needs only its header.
AC_DEFUN([A2L_DEBUGINFOD],
[A2L_OPTIONAL([debuginfod], [libdebuginfod-dev], [--debuginfod fetches nothing],
  [AC_CHECK_HEADERS([elfutils/debuginfod.h], [a2l_found=yes], [], [/**/])])])

dnl ISA-L does not exist for every machine. It too is loaded on demand.
AC_DEFUN([A2L_ISAL],
[A2L_OPTIONAL([isal], [libisal-dev], [zlib inflates, at half the speed],
  [AC_CHECK_HEADER([isa-l/igzip_lib.h],
    [a2l_found=yes
    AC_DEFINE([HAVE_ISAL], [1], [Define to load ISA-L on demand.])], [], [/**/])])])

dnl A2L_TRY_ATOMICS(IF-THEY-LINK, IF-NOT)
AC_DEFUN([A2L_TRY_ATOMICS],
[AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <stdatomic.h>
                                   atomic_ullong wide;
                                   atomic_uchar narrow;]],
                                 [[return atomic_fetch_add(&wide, 1) + atomic_exchange(&narrow, 1);]])],
                [$1], [$2])])

dnl Some 32-bit machines have no instructions for 64-bit atomics, and RISC-V has none for bytes.
AC_DEFUN([A2L_ATOMICS],
[AC_MSG_CHECKING([whether atomics need libatomic])
A2L_TRY_ATOMICS([AC_MSG_RESULT([no])],
  [AC_MSG_RESULT([yes])
  LIBS="-latomic $LIBS"
  A2L_TRY_ATOMICS([], [A2L_MISSING([libatomic], [libatomic1])])])])

dnl libiberty's headers include each other by bare name, so their folder must be on the path. Fedora
dnl gives them no folder of their own.
AC_DEFUN([A2L_LIBIBERTY],
[AC_CHECK_HEADER([libiberty/demangle.h],
  [a2l_dir=`echo '#include <libiberty/demangle.h>' | $CC $CPPFLAGS -E - |
    sed -n 's|^# [[0-9]]* "\(.*\)/demangle\.h".*|\1|p' | head -n 1`
  AC_SUBST([LIBIBERTY_CPPFLAGS], ["-isystem $a2l_dir"])],
  [A2L_REQUIRE_HEADER([demangle.h], [libiberty-dev])], [/**/])
AC_CHECK_LIB([iberty], [expandargv], [], [A2L_MISSING([libiberty], [libiberty-dev])])])

dnl A2L_TRY_LIBBFD(LIBRARIES): adds them to LIBS if no libbfd has linked yet and they do.
AC_DEFUN([A2L_TRY_LIBBFD],
[AS_IF([test -z "$a2l_bfd"],
  [a2l_libs=$LIBS
  LIBS="$1 $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <bfd.h>]],
                                  [[return bfd_init() + ch_compress_zstd + !bfd_openr("", 0);]])],
                 [a2l_bfd="$1"], [LIBS=$a2l_libs])])])

dnl A2L_LIBBFD_FILES(LIBRARIES): sets a2l_files to the files of libbfd that the linker reads for
dnl them. Only it knows its search path, and what a libbfd.so that is a linker script stands for.
AC_DEFUN([A2L_LIBBFD_FILES],
[AC_LANG_CONFTEST([AC_LANG_PROGRAM([[char bfd_init(void);]], [[return bfd_init();]])])
a2l_files=`$CC $CFLAGS $LDFLAGS -Wl,--trace conftest.$ac_ext -o conftest$EXEEXT $1 \
  2>&AS_MESSAGE_LOG_FD | tr '() ' '\n\n\n' | grep '/libbfd[[^/]]*$' | sort -u`
rm -f conftest.$ac_ext conftest$EXEEXT])

AC_DEFUN([A2L_LIBBFD],
[AC_ARG_WITH([bfd],
  [AS_HELP_STRING([--with-bfd=DIR], [use DIR/include/bfd.h and DIR/lib/libbfd.a])])
AC_ARG_ENABLE([multiarch],
  [AS_HELP_STRING([--disable-multiarch], [use the host's libbfd even if libbfd-multiarch exists])])
AC_ARG_ENABLE([static-bfd],
  [AS_HELP_STRING([--disable-static-bfd], [link libbfd, zlib, libzstd and liblzma as shared libraries])])
AC_ARG_ENABLE([static-zlib],
  [AS_HELP_STRING([--disable-static-zlib], [link only zlib, libzstd and liblzma as shared libraries])])

AC_MSG_CHECKING([for libbfd 2.40 or later])
a2l_bfd=
AS_CASE([$with_bfd],
  [''|yes],
  [dnl Loading shared libraries is most of a short run.
  AS_IF([test "$enable_static_bfd" != no],
        [AS_IF([test "$enable_static_zlib" != no],
               [A2L_TRY_LIBBFD([-l:libbfd.a -l:libsframe.a -l:libz.a -l:libzstd.a -l:liblzma.a])])
        A2L_TRY_LIBBFD([-l:libbfd.a -l:libsframe.a -lz])])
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

dnl No installed header has the version, but the library's messages do: "(GNU Binutils) 2.40", or
dnl on Fedora "version 2.40-14.fc39".
AC_MSG_CHECKING([the version of libbfd])
A2L_LIBBFD_FILES([$LIBS])
a2l_version=`cat $a2l_files </dev/null | LC_ALL=C tr -cs ' -~' '\n' |
  sed -En 's/.*(\)|version) (2\.[[0-9]]{2}(\.[[0-9]]+)*).*/\2/p' | head -n 1`
AC_MSG_RESULT([${a2l_version:=of unknown version}])
AC_DEFINE_UNQUOTED([LIBBFD_VERSION], ["$a2l_version"], [The version of libbfd.])

AS_CASE([$enable_multiarch,$a2l_bfd], [no,*], [], [*,-l:libbfd.a*],
  [AC_MSG_CHECKING([for a multiarch libbfd to load on demand])
  A2L_LIBBFD_FILES([-lbfd-multiarch])
  a2l_multiarch=`readlink -f "$a2l_files" | sed 's|.*/||'`
  AC_MSG_RESULT([${a2l_multiarch:-no}])
  AS_IF([test -n "$a2l_multiarch"],
        [dnl Under -rdynamic, it would otherwise call into the copy that is linked in.
        LIBS="-Wl,--exclude-libs=libbfd.a:libiberty.a $LIBS"
        AC_DEFINE_UNQUOTED([MULTIARCH_LIBBFD], ["$a2l_multiarch"],
                            [The libbfd to load for other machines' files.])])])

dnl See src/format/bfd/libbfd.c. Nothing can be linked without our code after this.
AS_CASE([$a2l_bfd], [*/libbfd.a*],
  [LIBS="-Wl,--wrap=objalloc_free $LIBS"
  AC_DEFINE([WRAP_OBJALLOC_FREE], [1], [Define if libbfd may be newer than libiberty.])])])

dnl A name must demangle alike in every build, so this library is left out only on request.
dnl scripts/install-packages puts it below /usr/local if its package would displace another.
AC_DEFUN([A2L_LLVM_DEMANGLER],
[AC_ARG_WITH([llvm-demangler],
  [AS_HELP_STRING([--with-llvm-demangler=FILE], [the libc++abi.a of LLVM 18 or later])
AS_HELP_STRING([--without-llvm-demangler], [some C++ names from clang 18 on stay mangled])])
AC_CHECK_TOOL([NM], [nm])
AC_CHECK_TOOL([OBJCOPY], [objcopy])
AC_MSG_CHECKING([for LLVM's demangler])
AS_CASE([$with_llvm_demangler],
  [no], [a2l_archives=],
  [''|yes], [a2l_archives=`$CC -print-file-name=libc++abi.a
    ls -r /usr/lib/llvm-*/lib/libc++abi.a /usr/local/lib/fast-addr2line/libc++abi.a 2>/dev/null`],
  [a2l_archives=$with_llvm_demangler])
a2l_demangler=no
for a2l_archive in $a2l_archives; do
  AS_IF([CC=$CC AR=$AR NM=$NM OBJCOPY=$OBJCOPY "$srcdir/scripts/extract-demangler" \
           "$a2l_archive" llvm-demangler.a >&AS_MESSAGE_LOG_FD 2>&1],
        [a2l_demangler=$a2l_archive; break])
done
AC_MSG_RESULT([$a2l_demangler])
AC_SUBST([LLVM_DEMANGLER], [`realpath -qe "$a2l_demangler" || echo no`])
AS_IF([test "$a2l_demangler" != no],
  [LIBS="llvm-demangler.a $LIBS"
  AC_DEFINE([HAVE_LLVM_DEMANGLER], [1], [Define if LLVM's demangler is linked in.])],
  [test "$with_llvm_demangler" != no],
  [AC_MSG_ERROR([the libc++abi.a of LLVM 18 or later was not found: install the Debian package
libc++abi-19-dev, or run `scripts/install-packages build', which displaces no other version.
Or give --without-llvm-demangler, and some C++ names from clang 18 on will stay mangled.])])])

dnl It is linked statically if it can be, as loading a library would slow every run.
AC_DEFUN([A2L_JSON],
[A2L_OPTIONAL([yajl], [libyajl-dev], [crash reports in JSON are only copied],
  [AC_CHECK_HEADER([yajl/yajl_parse.h],
    [AC_SEARCH_LIBS([yajl_parse], [yajl_s yajl],
      [a2l_found=yes
      AC_DEFINE([HAVE_YAJL], [1], [Define if the JSON parser is linked in.])])], [], [/**/])])])

dnl libopcodes is loaded on demand, by the name of the version whose header we use. With --with-bfd
dnl that header would not fit.
AC_DEFUN([A2L_LIBOPCODES],
[A2L_OPTIONAL([libopcodes], [binutils-multiarch-dev], [a kernel's Code: line is only copied],
  [AC_MSG_CHECKING([for a libopcodes to load on demand])
  for a2l_name in opcodes-multiarch opcodes; do
    a2l_file=`$CC -print-file-name=lib$a2l_name.so`
    a2l_file=`readlink -f "$a2l_file" | sed 's|.*/||'`
    AS_CASE([$with_bfd,$a2l_found,$a2l_file], [,no,lib*-[[0-9]]*.so],
      [AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <dis-asm.h>]], [[return dis_style_text;]])],
        [a2l_found=yes
        AC_DEFINE_UNQUOTED([LIBOPCODES], ["$a2l_file"], [The libopcodes to load on demand.])])])
  done
  AC_MSG_RESULT([$a2l_found])])])

dnl Packed relocations make start-up read a thirtieth of the bytes. The C library must know them.
AC_DEFUN([A2L_PACKED_RELOCATIONS],
[AC_MSG_CHECKING([whether relocations can be packed])
a2l_libs=$LIBS
LIBS="-Wl,--fatal-warnings,-z,pack-relative-relocs $LIBS"
AC_RUN_IFELSE([AC_LANG_PROGRAM([[int target; int *volatile pointer = &target;]], [[return pointer != &target;]])],
              [a2l_packs=yes], [a2l_packs=no], [a2l_packs=no])
LIBS=$a2l_libs
AS_IF([test $a2l_packs = yes], [LIBS="-Wl,-z,pack-relative-relocs $LIBS"])
AC_MSG_RESULT([$a2l_packs])])
