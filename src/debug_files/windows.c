#include "debug_files/windows.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/settings.h"
#include "base/vec.h"
#include "changes/probes.h"
#include "search/guard.h"

#include <dirent.h>
#include <libiberty.h>
#include <safe-ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { GUID_DIGITS = 32 };

/* A symbol store has each PDB under its GUID in upper case, followed by its age without leading
 * zeros. */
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

/* Returns the NULL-terminated names in the path's directory that equal its base name, ignoring
 * case. */
static const char *const *list_spellings(const char *path, struct arena *arena)
{
    const char *name = lbasename(path);
    DIR *listing =
        opendir(name == path ? "." : arena_copy_text(arena, path, (size_t)(name - path)));
    VEC(const char *) names = {0};
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strcasecmp(entry->d_name, name) == 0)
            VEC_PUSH(&names) = arena_copy_string(arena, entry->d_name);
    if (listing)
        closedir(listing);
    VEC_PUSH(&names) = NULL;
    const char *const *list = VEC_COPY(&names, arena);
    VEC_FREE(&names);
    return list;
}

static uint64_t read_spellings(const struct probing *probing)
{
    struct arena arena = {0};
    uint64_t hash = 0;
    for (const char *const *name = list_spellings(probing->subject, &arena); *name; name++)
        hash = stamp_mix_text(hash, *name);
    arena_free(&arena);
    return hash;
}

const struct probe probe_spellings = {.read = read_spellings};

static void try_in_any_case(struct file_search *search, const char *directory, const char *name)
{
    file_search_try(search, directory, name, NULL);
    if (search->found || file_guard_forbids_path(search->options->guard, directory))
        return;
    const char *path = arena_join_path(&search->arena, directory, name, NULL);
    stamps_add(search->options->stamps, &probe_spellings, NULL, path);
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
