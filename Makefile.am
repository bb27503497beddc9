ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DDEBUGDIR='"$(libdir)/debug"' \
	-I$(srcdir)/src $(LIBIBERTY_CPPFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra

PYTHON_COMMAND = PYTHONPATH='$(abs_srcdir):$(abs_srcdir)/tests' $(PYTHON) -B
CLEANFILES =
AM_DISTCHECK_CONFIGURE_FLAGS = --with-llvm-demangler='$(LLVM_DEMANGLER)'

include src/Makefile.inc
include tests/Makefile.inc
include tests/fuzz/Makefile.inc
include bench/Makefile.inc

# One file that needs no library. Only the sources that STATIC_PROGRAM changes are compiled again,
# and their objects take the place of the archive's.
EXTRA_PROGRAMS += addr2line-static
addr2line_static_SOURCES = src/cli/main.c src/format/bfd/libbfd.c src/search/debuginfod.c
addr2line_static_CPPFLAGS = $(AM_CPPFLAGS) -DSTATIC_PROGRAM
addr2line_static_LDFLAGS = -static -s -Wl,--wrap=dlopen
addr2line_static_LDADD = libaddr2line.a
static_program = addr2line-static$(EXEEXT)
static_libs := $(patsubst -lbfd%,-lbfd -lsframe,$(LIBS))
$(static_program): LIBS = $(static_libs)

.PHONY: static check-static check-deb
static: $(static_program)

check-static: $(static_program) addr2line$(EXEEXT)
	$(srcdir)/scripts/check-static $(static_program) addr2line$(EXEEXT)

# Starting from the distribution shows that it is complete.
check-deb: distdir
	$(srcdir)/scripts/check-deb $(distdir)
	rm -rf $(distdir)

dist_man_MANS = man/addr2line.1

# The manual page refers to these.
pagesdir = $(docdir)/docs
dist_doc_DATA = README.md NEWS
dist_pages_DATA = $(addprefix docs/, architecture.md compatibility.md development.md files.md \
	index-format.md limits.md llvm-symbolizer.md performance.md performance.svg recipes.md traces.md)

# Bash finds a completion by the command's name, so it follows --program-prefix.
completiondir = $(datadir)/bash-completion/completions
installed_name = $$(echo addr2line | sed '$(transform)')

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(completiondir)'
	sed "/^complete /s/addr2line\$$/$(installed_name)/" $(srcdir)/src/cli/completion.bash \
		>'$(DESTDIR)$(completiondir)'/$(installed_name)
	chmod 644 '$(DESTDIR)$(completiondir)'/$(installed_name)

# So do the commands in the manual page.
install-data-hook:
	name=$$(echo "$(installed_name)" | sed 's/-/\\\\-/g'); \
	sed -Ei -e "/^\.TH /s/ADDR2LINE/\\U$$name/" \
		-e "s/(^|^\.B |[|$$] )addr2line( |$$)/\\1$$name\\2/" \
		'$(DESTDIR)$(man1dir)'/$(installed_name).1

# With --prefix=/usr, or a cross toolchain's name, binutils' program may be where ours would go. A
# package that is staged in DESTDIR would replace it too.
guarded_steps = install-binPROGRAMS install-man1 install-data-local install-dist_docDATA \
	install-dist_pagesDATA uninstall-binPROGRAMS uninstall-man1 uninstall-local
$(guarded_steps): check-destination

.PHONY: check-destination
check-destination:
	@for file in '$(DESTDIR)$(bindir)'/$(installed_name) '$(bindir)'/$(installed_name); do \
		if test -e "$$file" && ! grep -q $(PACKAGE) "$$file"; then \
			echo "$$file is another program, and stays." >&2; \
			echo "Configure with another --prefix, or with --program-prefix=fast-." >&2; \
			exit 1; \
		fi; \
	done

# The link is off PATH, so as not to shadow LLVM's tool. Clients go by its name, so only its target
# follows --program-prefix.
linkdir = $(libexecdir)/fast-addr2line

install-exec-hook:
	$(MKDIR_P) '$(DESTDIR)$(linkdir)'
	ln -sfr '$(DESTDIR)$(bindir)'/$(installed_name) '$(DESTDIR)$(linkdir)/llvm-symbolizer'

uninstall-local:
	rm -f '$(DESTDIR)$(linkdir)/llvm-symbolizer'
	rmdir '$(DESTDIR)$(linkdir)' 2>/dev/null || true
	rm -f '$(DESTDIR)$(completiondir)'/$(installed_name)

distclean-local:
	rm -rf bfd-include coverage-build llvm-demangler.a

EXTRA_DIST = quickstart src/cli/completion.bash scripts pyproject.toml \
	$(addprefix debian/, changelog control copyright links rules source) \
	$(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/, \
		bench/*.py bench/programs bench/budgets/*.py bench/budgets/*.txt \
		tests/*/*.py tests/corpus/programs tests/e2e/*.supp \
		tests/data tests/programs tests/fuzz/*.[ch] tests/fuzz/regressions)))
