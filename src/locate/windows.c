#include "locate/windows.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/settings.h"
#include "locate/dependencies.h"
#include "locate/guard.h"

#include <libiberty.h>
#include <safe-ctype.h>
#include <stdlib.h>
#include <string.h>

enum { GUID_DIGITS = 32 };

/* A store has each PDB under its GUID in upper case, followed by its age without leading zeros. */
static const char *store_key(const struct debug_link *link, struct arena *arena)
{
    const char *age = link->id_text + GUID_DIGITS;
    char *key = arena_printf(arena, "%.32s%lx", link->id_text, *age ? strtoul(age, NULL, 16) : 1);
    for (char *at = key; *at; at++)
        *at = TOUPPER(*at);
    return key;
}

static void try_in_store(struct file_search *search, const char *store, const char *name,
                         const struct debug_link *link)
{
    if (link->id_text && strlen(link->id_text) >= GUID_DIGITS)
        file_search_try(search, arena_join_path(&search->arena, store, name, NULL),
                        store_key(link, &search->arena), name);
}

static void try_in_any_case(struct file_search *search, const char *directory, const char *name)
{
    file_search_try(search, directory, name, NULL);
    if (search->found || file_guard_forbids_path(search->options->guard, directory))
        return;
    const char *path = arena_join_path(&search->arena, directory, name, NULL);
    file_search_observe(search, DEPENDS_ON_SPELLINGS, path);
    for (const char *const *found = list_spellings(path, &search->arena); *found; found++)
        file_search_try(search, directory, *found, NULL);
}

/* A program is often renamed together with its PDB. */
static void try_beside(struct file_search *search, const char *binary, const char *name)
{
    const char *directory = file_search_directory(search, binary), *own = lbasename(binary);
    const char *dot = strrchr(own, '.');
    try_in_any_case(search, directory, name);
    file_search_try(search, directory,
                    arena_printf(&search->arena, "%.*s.pdb",
                                 (int)(dot ? (size_t)(dot - own) : strlen(own)), own),
                    NULL);
}

void pdb_try_usual_places(struct file_search *search, const struct debug_link *link,
                          const char *binary)
{
    const struct settings *settings = search->options->settings;
    const char *name = windows_base_name(link->name);
    for (size_t i = 0; i < settings->debug_directories.count; i++) {
        try_in_store(search, settings->debug_directories.items[i], name, link);
        try_in_any_case(search, settings->debug_directories.items[i], name);
    }
    try_beside(search, binary, name);
    if (!search->found)
        try_beside(search, file_search_real_path(search, binary), name);
    if (link->name[0] == '/')
        file_search_try(search, link->name, NULL, NULL);
    for (size_t i = 0; i < settings->search_directories.count; i++)
        try_in_store(search, settings->search_directories.items[i], name, link);
}
