/* The one way to include <bfd.h> and call libbfd. There can be two copies of it: the one that is
 * linked in, and the multiarch one, which takes longer to load than a small job takes to run. */
#ifndef FORMAT_BFD_LIBBFD_H
#define FORMAT_BFD_LIBBFD_H

#include <config.h> /* <bfd.h> insists on it. */

#include "base/log.h"

#include <bfd.h>
#include <stdbool.h>

/* Every libbfd exports this, but declares it in a header that is not installed. */
asection *bfd_section_from_elf_index(bfd *file, unsigned index);

/* The functions that we call by name. BFD's macros dispatch through the file's target vector. */
#define LIBBFD_FUNCTIONS(X)                                                                        \
    X(bfd_check_format)                                                                            \
    X(bfd_check_format_matches)                                                                    \
    X(bfd_close)                                                                                   \
    X(bfd_errmsg)                                                                                  \
    X(bfd_get_arch)                                                                                \
    X(bfd_get_arch_size)                                                                           \
    X(bfd_get_error)                                                                               \
    X(bfd_get_next_section_by_name)                                                                \
    X(bfd_get_section_by_name)                                                                     \
    X(bfd_hash_set_default_size)                                                                   \
    X(bfd_init)                                                                                    \
    X(bfd_is_section_compressed_info)                                                              \
    X(bfd_openr_iovec)                                                                             \
    X(bfd_rename_section)                                                                          \
    X(bfd_section_from_elf_index)                                                                  \
    X(bfd_set_error)                                                                               \
    X(bfd_set_error_handler)                                                                       \
    X(bfd_simple_get_relocated_section_contents)                                                   \
    X(bfd_target_list)

/* One copy of libbfd. A file must be used only with the copy that opened it. */
struct libbfd {
#define LIBBFD_MEMBER(function) __typeof__(function) *(function);
    LIBBFD_FUNCTIONS(LIBBFD_MEMBER)
};

/* Returns the copy that is linked in, which knows this machine's ELF files. Returns NULL if that is
 * a shared library that no longer matches our header. */
const struct libbfd *libbfd_native(void);

/* Returns the multiarch copy if it can be loaded, and else what libbfd_native returns. */
const struct libbfd *libbfd_widest(const struct log_sink *log);

/* True if this is the static program, and the multiarch libbfd might have opened the file. */
bool libbfd_may_lack_format(bfd_error_type failure);

/* Drops libbfd's messages. While libbfd 2.40 recognises a file, it swaps our handler for one that
 * ends up on stderr, control bytes and all. Calling this whenever it reads from the file undoes
 * that. */
void libbfd_silence(const struct libbfd *libbfd);

/* Call after a failure: ends the program if the cause was lack of memory. */
void libbfd_check_memory(const struct libbfd *libbfd);

/* Returns the canonical symbol table, ending in NULL, for the caller to free: the static one or,
 * if that is empty, the dynamic one. Sets `count` to -1 if it is damaged. */
asymbol **libbfd_read_symbols(const struct libbfd *libbfd, bfd *file, long *count);

#endif
