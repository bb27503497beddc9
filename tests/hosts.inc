# Portability. Each target installs the tools and libraries that it needs.
HOSTS = i386 aarch64
COMPILERS = musl clang gcc
DEBIANS = bookworm:root bookworm:user trixie:root trixie:user

.PHONY: check-hosts check-compilers check-debian
check-hosts: addr2line
	+PYTHON='$(PYTHON)' $(srcdir)/scripts/check-hosts $(HOSTS) -- $(PYTEST_FLAGS)

check-compilers: config.h
	$(srcdir)/scripts/check-hosts $(COMPILERS) -- $(DEFS) -I. $(AM_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS)

check-debian:
	$(srcdir)/scripts/check-debian $(DEBIANS)
