#include "cache/writer.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/vec.h"
#include "cache/folder.h"
#include "changes/probes.h"
#include "changes/stamps.h"
#include "dwarf/scratch.h"
#include "format/index/file.h"
#include "format/object.h"
#include "indexer/save.h"
#include "search/file_tree.h"
#include "search/guard.h"
#include "source/debug_info.h"
#include "source/resolver.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libiberty.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOWEST_PRIORITY "19"

enum { STANDARD_STREAM_COUNT = 3 };

/* <linux/ioprio.h> is missing from older systems. */
enum { IO_PRIORITY_OF_PROCESS = 1, IO_PRIORITY_IDLE = 3 << 13 };

/* With less DWARF than this, a run takes hardly longer than it does to start. */
enum { WORTHWHILE_DWARF_SIZE = 1 << 20 };

/* An index is seldom smaller than this fraction of its DWARF. */
enum { DWARF_BYTES_PER_INDEX_BYTE = 32 };

/* posix_spawn_file_actions_addclosefrom_np would need glibc 2.34. Returns 0 or an errno value. */
static int close_other_descriptors(posix_spawn_file_actions_t *files)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return errno;
    int failure = 0;
    for (const struct dirent *entry; !failure && (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor >= STANDARD_STREAM_COUNT && descriptor != dirfd(folder))
            failure = posix_spawn_file_actions_addclose(files, descriptor);
    }
    closedir(folder);
    return failure;
}

/* The writer gets its own session and none of our descriptors, as a client may kill our process
 * group or wait for our pipes to close. It keeps the current directory, as debug files can have
 * relative paths. Returns 0 or an errno value. */
static int spawn_detached(char **arguments)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    int failure = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    for (int stream = 0; stream < STANDARD_STREAM_COUNT && !failure; stream++)
        failure = posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
    if (!failure)
        failure = close_other_descriptors(&files);
    pid_t writer;
    if (!failure)
        failure = posix_spawn(&writer, "/proc/self/exe", &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

/* Returns 0 or an errno value. */
static int start_writer(const struct cache_entry *entry)
{
    signal(SIGCHLD, SIG_IGN); /* Nobody waits for a writer, and it must not stay as a zombie. */
    VEC(char *) arguments = {0};
    const char *const *word = entry->search->settings->cache.writer_command;
    for (; word[1]; word++)
        VEC_PUSH(&arguments) = (char *)*word;
    char *with_binary =
        concat(*word, entry->binary, entry->architecture ? ":" : NULL, entry->architecture, NULL);
    VEC_PUSH(&arguments) = with_binary;
    VEC_PUSH(&arguments) = NULL;
    int failure = spawn_detached(arguments.items);
    free(with_binary);
    VEC_FREE(&arguments);
    return failure;
}

#define NO_WRITER "cache: no writer for '%s': "

/* Returns why a writer would fail at once, or NULL. The writer takes the locks for itself, so this
 * only saves starting one in vain. */
static const char *find_obstacle(const struct cache_entry *entry, int locks, uint64_t debug_size)
{
    if (!cache_folder_has_room(locks, debug_size / DWARF_BYTES_PER_INDEX_BYTE))
        return "the disk is full";
    return cache_folder_is_locked(locks, &entry->key) ? "another process is writing its index"
                                                      : NULL;
}

static bool could_write(const struct cache_entry *entry, uint64_t debug_size)
{
    const struct log_sink *log = &entry->search->settings->log;
    struct error error;
    int locks = cache_folder_open_locks(entry->folder, &error);
    const char *obstacle = locks >= 0 ? find_obstacle(entry, locks, debug_size) : NULL;
    bool could = locks >= 0 && !obstacle && cache_folder_has_free_slot(locks, debug_size, &error) &&
                 !cache_entry_was_refused(entry, &error);
    if (locks >= 0)
        close(locks);
    if (obstacle)
        log_detail(log, NO_WRITER "%s", entry->name, obstacle);
    else if (!could)
        log_failed_step(log, &error.problem, NO_WRITER, entry->name);
    return could;
}

void cache_request_writer(const struct cache_entry *entry, uint64_t debug_size)
{
    const struct settings *settings = entry->search->settings;
    const struct log_sink *log = &settings->log;
    if (debug_size < WORTHWHILE_DWARF_SIZE) {
        log_detail(log, NO_WRITER "with under 1 MiB of DWARF, it is quick anyway", entry->name);
    } else if (settings->cache.size_limit < INDEX_CHUNK_SIZE) {
        log_detail(log, NO_WRITER "the cache's size leaves no room", entry->name);
    } else if (could_write(entry, debug_size)) {
        int failure = start_writer(entry);
        if (failure)
            log_detail(log, NO_WRITER "cannot start it: %s", entry->name, strerror(failure));
        else
            log_detail(log, "cache: started a writer for '%s'", entry->name);
    }
}

/* With autogroup scheduling, a nice value counts only within a session. The writer has a session
 * to itself, so that session's priority must be lowered too. */
static void lower_session_priority(void)
{
    int descriptor =
        getsid(0) == getpid() ? open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return;
    ssize_t written = write(descriptor, LOWEST_PRIORITY, strlen(LOWEST_PRIORITY));
    (void)written;
    close(descriptor);
}

/* Any of these may be refused, and the index is as good without. */
static void lower_priority(const char *name)
{
    setpriority(PRIO_PROCESS, 0, PRIO_MAX);
    lower_session_priority();
    syscall(SYS_ioprio_set, IO_PRIORITY_OF_PROCESS, 0, IO_PRIORITY_IDLE);
    prctl(PR_SET_NAME, name); /* Otherwise ps would show it as "exe". */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

struct fill_job {
    const struct cache_entry *entry;
    int locks;
    bool is_in_background;
    struct stamps stamps; /* of all that the searches looked at */
    bool has_warning;
    struct error warning; /* Kept in the entry, so that its users get the warning too. */
};

/* This needs no lock, as the warning that it keeps comes from one thread at a time. */
static void keep_warning(void *context, enum message_kind kind, const char *message,
                         const struct problem *problem)
{
    struct fill_job *job = context;
    if (kind == MESSAGE_WARNING && problem->code == PROBLEM_DEBUG_FILE_OF_OTHER_BUILD &&
        !job->has_warning) {
        error_keep(&job->warning, problem);
        job->has_warning = true;
    }
    const struct log_sink *log = &job->entry->search->settings->log;
    if (log->write)
        log->write(log->context, kind, message, problem);
}

static bool index_object(struct fill_job *job, struct object *object, struct search_options search,
                         struct index_writer *writer, struct error *error)
{
    struct stamps files; /* These go with the resolver. */
    stamps_init(&files, NULL);
    stamps_add_open(&files, object->path, &object->image, &object->layout);
    struct scratch_pool scratch = {0};
    struct resolver_context context = {search, &scratch};
    struct resolver *resolver = resolver_open(object, &context, &files);
    struct reason shortfall = {0};
    bool has_slot = cache_folder_take_slot(job->locks, resolver_info(resolver)->size, error);
    bool is_made =
        (has_slot || !job->is_in_background) && index_build(resolver, writer, &shortfall, error);
    if (is_made && shortfall.error_number) /* An entry would call the file missing, and not warn. */
        is_made = error_set(error, PROBLEM_CANNOT_READ, .subject = shortfall.file_name,
                            .error_number = shortfall.error_number);
    resolver_close(resolver);
    scratch_pool_free(&scratch);
    stamps_clear(&files);
    return is_made;
}

/* The binary is opened afresh, so that each file is stamped before it is read. The
 * searches have a guard, because a log may have named the binary, or may use the entry later. */
static bool make_index(struct fill_job *job, struct index_writer *writer, struct error *error)
{
    const struct cache_entry *entry = job->entry;
    struct settings settings = *entry->search->settings;
    settings.log.write = keep_warning;
    settings.log.context = job;
    struct file_guard *guard = file_guard_create(&settings);
    struct search_options search = {&settings, entry->search->tree, &job->stamps, guard,
                                    entry->search->pacer};

    if (search.tree)
        file_tree_refresh(search.tree, URGENCY_NOW);
    stamps_add_file(&job->stamps, entry->binary);
    struct object_choice choice = {.architecture = entry->architecture};
    struct object *object = object_open(entry->binary, &choice, &settings.log, error);
    bool is_made = object && index_object(job, object, search, writer, error);
    object_close(object);
    file_guard_free(guard);

    if (is_made && job->stamps.awaits_server)
        return error_set(error, PROBLEM_CACHE_AWAITS_SERVER, .subject = entry->binary);
    if (is_made && job->stamps.met_guard)
        return error_set(error, PROBLEM_CACHE_INPUT_OFF_LIMITS, .subject = entry->binary);
    return is_made;
}

static bool fits_cache(const struct cache_entry *entry, const struct index_writer *writer,
                       struct error *error)
{
    uint64_t size = index_writer_size(writer);
    return size <= entry->search->settings->cache.size_limit ||
           error_set(error, PROBLEM_CACHE_INDEX_TOO_LARGE, .subject = entry->binary,
                     .number = size);
}

static bool nothing_changed(struct fill_job *job, struct error *error)
{
    return stamps_check(&job->stamps, URGENCY_NOW) == FILE_UNCHANGED ||
           error_set(error, PROBLEM_CACHE_INPUT_CHANGED,
                     .subject = stamps_changed_subject(&job->stamps));
}

/* Room is made first, so that the cache keeps within its size meanwhile. */
static bool save(const struct fill_job *job, const struct index_writer *writer, const char *path,
                 struct error *error)
{
    const struct cache_entry *entry = job->entry;
    uint64_t limit = entry->search->settings->cache.size_limit;
    cache_folder_tidy(entry->folder, job->locks, limit - MIN(limit, index_writer_size(writer)));
    return index_writer_save(writer, path, error);
}

static void save_refusal(const struct fill_job *job, const struct problem *reason)
{
    struct index_writer note = {0};
    cache_entry_put_provenance(job->entry, &job->stamps, reason, &note.sections[INDEX_PROVENANCE]);
    struct error ignored;
    save(job, &note, job->entry->refusal_path, &ignored);
    index_writer_free(&note);
}

/* An empty refusal stays behind if the writer dies, and keeps others from trying again at once. It
 * needs no room on the disk. */
static bool leave_empty_refusal(const struct cache_entry *entry, struct error *error)
{
    int note =
        open(entry->refusal_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return (note >= 0 && close(note) == 0) ||
           error_set(error, PROBLEM_CANNOT_WRITE, .subject = entry->refusal_path,
                     .error_number = errno);
}

static bool write_entry(const struct cache_entry *entry, int locks, bool is_in_background,
                        struct error *error)
{
    unlink(entry->path);
    unlink(entry->refusal_path);
    if (is_in_background && !leave_empty_refusal(entry, error))
        return false;
    struct fill_job job = {entry, locks, .is_in_background = is_in_background};
    stamps_init(&job.stamps, NULL);
    job.stamps.is_lasting = true;
    struct index_writer writer = {0};
    bool is_made = make_index(&job, &writer, error);
    cache_entry_put_provenance(entry, &job.stamps, job.has_warning ? &job.warning.problem : NULL,
                               &writer.sections[INDEX_PROVENANCE]);
    is_made = is_made && fits_cache(entry, &writer, error);
    bool is_saved =
        is_made && nothing_changed(&job, error) && save(&job, &writer, entry->path, error);
    if (is_saved || error->problem.code == PROBLEM_CACHE_BUSY)
        unlink(entry->refusal_path);
    else if (!is_made || is_in_background)
        save_refusal(&job, &error->problem);
    index_writer_free(&writer);
    stamps_clear(&job.stamps);
    return is_saved;
}

static bool has_good_entry(const struct cache_entry *entry)
{
    struct object *index = cache_entry_open(entry);
    bool is_good = index && cache_entry_is_intact(index) &&
                   index->image.size <= entry->search->settings->cache.size_limit;
    object_close(index);
    return is_good;
}

static bool fill(const struct cache_entry *entry, bool is_in_background, struct error *error)
{
    int locks = cache_folder_open_locks(entry->folder, error);
    if (locks < 0)
        return false;
    bool is_filled = false;
    if (cache_folder_lock(locks, &entry->key, !is_in_background, error)) {
        /* Many writers may have been started before the first one failed. */
        is_filled = has_good_entry(entry) ||
                    (!(is_in_background && cache_entry_was_refused(entry, error)) &&
                     write_entry(entry, locks, is_in_background, error));
        cache_folder_tidy(entry->folder, locks, entry->search->settings->cache.size_limit);
    }
    close(locks);
    return is_filled;
}

bool cache_fill(struct object_name name, const struct search_options *search, bool is_in_background,
                struct error *error)
{
    if (is_in_background)
        lower_priority(program_invocation_name);
    umask(S_IRWXG | S_IRWXO);
    struct arena arena = {0};
    struct cache_entry entry;
    bool is_filled = cache_entry_locate(&entry, name, search, &arena, error) &&
                     fill(&entry, is_in_background, error);
    arena_free(&arena);
    return is_filled;
}
