/* Names the files that people mistake for binaries, or that only other tools read. */
#include "base/compiler.h"
#include "base/cursor.h"
#include "format/format.h"

#include <stddef.h>

#define KIND(magic, words)                                                                         \
    {                                                                                              \
        magic, sizeof(magic) - 1, words                                                            \
    }

const char *describe_foreign_file(struct cursor start)
{
    static const struct {
        const char *magic;
        size_t size;
        const char *words;
    } kinds[] = {
        KIND("#!", "a script; give the program that it runs"),
        KIND("MDMP", "a minidump; give the program that crashed"),
        KIND("PK\3\4", "a ZIP archive, such as an APK, IPA or JAR; unpack it"),
        KIND("BC\xc0\xde", "LLVM bitcode, which has no addresses until it is linked"),
        KIND("\xde\xc0\x17\x0b", "LLVM bitcode, which has no addresses until it is linked"),
        KIND("\xca\xfe\xba\xbe", "a Java class"),
        KIND("dex\n", "Dalvik bytecode"),
        KIND("MODULE ", "a Breakpad symbol file"),
        KIND("MYSG", "a GSYM file"),
        KIND("GSYM", "a GSYM file"),
        KIND("BSJB", "a portable PDB, which describes .NET code"),
        KIND("Microsoft C/C++ program database", OLD_PDB),
        KIND("MSCF", "a cabinet, as symbol servers compress PDBs; unpack it with cabextract"),
        KIND("Microsoft MSFZ Container", "a PDB in the compressed form MSFZ"),
        KIND("dyld_v1", "Apple's shared cache of libraries; extract the library"),
        KIND("\0asm", "a WebAssembly component or of a later version; extract its core module"),
        KIND("{\"version\":3", "a source map"),
        KIND("PERFILE2", "a profile from perf"),
        KIND("\x01\xdf", "XCOFF"),
        KIND("\x01\xf7", "XCOFF"),
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (cursor_match(&start, kinds[i].magic, kinds[i].size))
            return kinds[i].words;
    return NULL;
}
