#include "base/arena.h"
#include "base/compiler.h"
#include "base/query.h"
#include "logs/scanner.h"
#include "suites.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A frame is written as its role (= exact, < return, & variable), its file, and its place. */
static const struct {
    const char *log, *frames;
} cases[] = {
    {" ? f.part.0+0x35/0xab [xfs]", "<[xfs] f.part.0+35/ab;"},
    {"at a$b+0x1/0x2 [m 0AB1], from g+0x3/0x4", "<[m] a$b+1/2 #0ab1;<[] g+3/4;"},
    {"RIP: 0010:f+0X1A/0X20", "=[] f+1a/20;"},
    {"RIP: 0010:[<ffffffff81000001>]  [<ffffffff81000001>] f+0x1/0x2", "=[] f+1/2;"},
    {"EIP is at f+0x1/0x2", "=[] f+1/2;"},
    {"pc : f+0x4/0x8\nlr : f+0x4/0x8\n f+0x4/0x8\n f+0x4/0x8",
     "=[] f+4/8;<[] f+4/8;=[] f+4/8;<[] f+4/8;"},
    {" f+0x4/0x8 [m] (P)\n g+0x4/0x8 (L)", "=[m] f+4/8;<[] g+4/8;"},
    {"PC is at f+0x4/0x8\n[<c0100000>] (f) from [<c0100010>] (g+0x4/0x8 [m])",
     "=[] f+4/8;<[m] g+4/8;"},
    {"epc : f+0x4/0x8\n ra : g+0x4/0x8", "=[] f+4/8;<[] g+4/8;"},
    {"NIP [c000000000001004] f+0x4/0x8\nLR [c000000000002004] g+0x4/0x8", "=[] f+4/8;<[] g+4/8;"},
    {"--- interrupt: 300 at f+0x4/0x8", "=[] f+4/8;"},
    {"Krnl PSW : 0704c00180000000 0000000000101004 (f+0x4/0x8)", "=[] f+4/8;"},
    {"Last Breaking-Event-Address:\n [<0000000000101004>] f+0x4/0x8", "=[] f+4/8;"},
    {"WARNING: CPU: 0 PID: 1 at mm/a.c:7 f+0x4/0x8", "=[] f+4/8;"},
    {"WARNING: mm/a.c:7 at f+0x4/0x8 [m], CPU#1: sh/9", "=[m] f+4/8;"},
    {"WARNING: at mm/a.c:7 f+0x4/0x8()", "<[] f+4/8;"},
    {"The buggy address belongs to the variable:\n v+0x4/0x8\n f+0x4/0x8", "&[] v+4/8;<[] f+4/8;"},
    {"CPU: 0 PID: 1 Comm: sh Not tainted 6.1.0-9+deb #1", "6.1.0-9+deb;"},
    {"CPU: 0 Comm: sh Kdump: loaded Tainted: G  W  OE  -------  ---  5.14.0 #1", "5.14.0;"},
    {"Linux version 6.12.1 (a@b) #1", "6.12.1;"},
    {"a[1]: segfault at 0 ip 00007772 sp 00008000 error 4 in l b.so[772,7000+1000] likely",
     "=l b.so 7772 in 7000+1000 at 772;"},
    {"traps: a[1] trap divide error ip:7772 sp:8000 error:0 in a[7000+1000]",
     "=a 7772 in 7000+1000;"},
    {"./l.so(+0x116e)[0x7f054b97016e]", "<./l.so 116e;"},
    {"d/a.log:7:./l.so(+0x116e)[0x7f054b97016e]", "<./l.so 116e;"},
    {"[10:00]/l.so(+0x116e)[0x7f054b97016e]", "</l.so 116e;"},
    {"job @ host:     @     0x7fe2c4ab0000 (unknown)", "< *7fe2c4ab0000;"},
    {"ip 00007772 sp 00008000 error 4 in l.so (deleted)[7000+1000]", "=l.so 7772 in 7000+1000;"},
    {"/my dir/l.so(f+0x9) [0x7f054b97016e]", "</my dir/l.so f+9/0;"},
    {"a(f-0x1)[0x401136]\na(f+0) [0x401136]", "<a f+ffffffffffffffff/0;<a f+0/0;"},
    {"./a[0x401136]\na() [0x401137]\na[0x401138]\n[0x401139]",
     "<./a 401136;<a 401137;<a 401138;< *401139;"},
    {"    #1 0x7ffff7faf293  (/a (1)/libc++.so+0x1293) (BuildId: AB12)",
     "=/a (1)/libc++.so 1293 #ab12;"},
    {"    #1 0x7ffff7faf293 in f(int) (/l.so+0x1293)", "=/l.so 1293;"},
    {"    #1 <null> <null> (l.so+0x12d3)\n    #2 f a.c:3:1 (l.so+0x12d3)", "=l.so 12d3;"},
    {"  Location is global '<null>' at 0x000000000000 (a+0x5114)", "&a 5114;"},
    {"SUMMARY: AddressSanitizer: SEGV (/a+0x14) in f", "=/a 14;"},
    {"PC: @     0x7fe2c4ab9131 f\n    @     0x7fe2c4ab0000         64  (unknown)\n"
     "    @     0x7fe2c4ab9131 f\n    @ 0x08048123 main",
     "= *7fe2c4ab9131;< *7fe2c4ab0000;= *7fe2c4ab9131;< *8048123;"},
    {"   3:     0x55b31acf5c1f - <unknown>\n   4:                0x0 - <unknown>",
     "< *55b31acf5c1f;"},
    {"Aborting on shard 0, with this backtrace:\n  0x4e0", "= 4e0;"},
    {"traps: a[1] trap int3 ip:7772 sp:8000 error:0 in a[7000+1000]", "<a 7772 in 7000+1000;"},
    {"stalled. Backtrace: 0x4e0 /l.so+0x1a", "= 4e0;=/l.so 1a;"},
    {"Backtrace:\n  0x4e0\n  --------\n  /l.so+0x1a (BuildId: ab)\nthe mask is now 0x10\n  0x20",
     "= 4e0;=/l.so 1a #ab;"},
    {"  #01 pc 00011498  /d/b.apk!libx.so (offset 0x1000) (f()+252) (BuildId: ab)",
     "=libx.so 11498 #ab;"},
    {"backtrace:\n  #00 pc 00011498  /system/lib/libc.so", "=/system/lib/libc.so 11498;"},
    {"Backtrace: 0x400e6bd9:0x3ffb1f400x400d1a2c:0x3ffb1f60 |<-CORRUPTED",
     "= *400e6bd9;= *400d1a2c;"},
    {"abort() was called at PC 0x400d1a2c on core 0", "= *400d1a2c;"},
    {"r12/ip:  0x00000001 r14/lr:  0x0000171f\nr14/lr:  0xfffffffd\n"
     "Faulting instruction address (r15/pc): 0x000038c0",
     "< *171e;= *38c0;"},

    {"RIP: 0033:0x47b7a0\nRSP: 002b:00007ffd4e1d6c18 EFLAGS: 00000246\nCode: 48 89 <0f> 0b", ""},
    {"7f8fc6a97000-7f8fc6a98000 r-xp 00001000 08:01 12 /lib/l.so", ""},
    {"PC      : 0x400d1a2c  PS      : 0x00060030\nNIP:  c0001004 LR: c0002004", ""},
    {"set table[0x401136]\nmapped /dev/mem [0x100000]\nbuffer @ 0x7f001000 freed", ""},
    {"read (base+0x10) as 0x1+0x2/0x3\n 0: 0x10000000 - 0x20000000\nmov 0x10(%rax),%rbx", ""},
    {"Linux version 6.1 is out\nTainted: [W]=WARN\nNot tainted 6./../x #1", ""},
};

static const char *const prefixes[] = {
    "",
    "[   45.167203] ",
    "[   45.167203][  T123] ",
    "Jan  5 10:00:01 pc app[12]: ",
    "01-05 10:00:01.123  1234  1234 F DEBUG   : ",
    "2025-01-05T10:00:01.123456789Z ",
    "web-1  | ",
    "> > ",
};

static void describe(FILE *out, const struct query *frame)
{
    bool in_kernel = frame->owner == OWNER_KERNEL || frame->owner == OWNER_KERNEL_MODULE;
    fputc("=<&"[frame->role], out);
    fprintf(out, in_kernel ? "[%s] " : "%s ", frame->file ? frame->file : "");
    if (frame->form == FORM_SYMBOL)
        fprintf(out, "%s+%" PRIx64 "/%" PRIx64, frame->symbol, frame->value, frame->symbol_size);
    else
        fprintf(out, "%s%" PRIx64, frame->form == FORM_RUN_TIME ? "*" : "", frame->value);
    if (frame->form == FORM_MAPPED)
        fprintf(out, " in %" PRIx64 "+%" PRIx64, frame->mapping_start, frame->mapping_size);
    if (frame->has_file_offset)
        fprintf(out, " at %" PRIx64, frame->file_offset);
    if (frame->build_id)
        fprintf(out, " #%s", frame->build_id);
    fputc(';', out);
}

/* Scans the log with `prefix` before each line, `filler` after each byte, and `suffix` last. */
static void check_log(const char *log, const char *expected, const char *prefix, const char *filler,
                      const char *suffix)
{
    char found[256] = "";
    FILE *out = fmemopen(found, sizeof found, "w");
    struct log_scanner *scanner = log_scanner_create();
    struct arena arena = {0};
    for (const char *at = log; *at; at += *at == '\n') {
        char text[2048];
        char *end = stpcpy(text, prefix);
        for (; *at && *at != '\n'; end = stpcpy(end, filler))
            *end++ = *at++;
        end = stpcpy(end, suffix);
        struct scanned_line line = log_scanner_scan(scanner, text, (size_t)(end - text), &arena);
        for (size_t i = 0; i < line.frame_count; i++)
            describe(out, &line.frames[i]);
        if (line.kernel_release)
            fprintf(out, "%s;", line.kernel_release);
    }
    fclose(out);
    arena_free(&arena);
    log_scanner_free(scanner);
    ck_assert_msg(strcmp(found, expected) == 0, "\"%s%s\" gave \"%s\"", prefix, log, found);
}

START_TEST(frames_are_found_however_the_lines_are_dressed)
{
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        check_log(cases[_i].log, cases[_i].frames, prefixes[i], "", "");
        check_log(cases[_i].log, cases[_i].frames, prefixes[i], "\033[1;31m", " \r");
    }
    check_log(cases[_i].log, cases[_i].frames, "{\"log\":\"", "", "\\n\",\"stream\":\"stderr\"}");
}
END_TEST

static const char *const repeats[] = {
    "(",  "[",  "+0x", "+0x1)", "[0x1]", "a (+0x1)[0x1]", "f+0x1/0x2 ", "/0x1",
    "a ", "@ ", " - ", "ip 1",  "#1",    "0x1 ",          "\033[",      " 1: 0x1 - ",
};

/* Quadratic work on these would outlast the suite's time limit. */
START_TEST(a_long_line_gives_a_bounded_number_of_frames)
{
    enum { SIZE = 1 << 20 };
    static char text[SIZE + 64];
    char *end = stpcpy(text, "Backtrace: ");
    while (end < text + SIZE)
        end = stpcpy(end, repeats[_i]);
    end = stpcpy(end, "(+0x1)[0x1]");
    struct log_scanner *scanner = log_scanner_create();
    struct arena arena = {0};
    ck_assert_uint_le(log_scanner_scan(scanner, text, (size_t)(end - text), &arena).frame_count,
                      1024);
    arena_free(&arena);
    log_scanner_free(scanner);
}
END_TEST

void add_logs_tests(TCase *tests)
{
    tcase_add_loop_test(tests, frames_are_found_however_the_lines_are_dressed, 0, COUNT_OF(cases));
    tcase_add_loop_test(tests, a_long_line_gives_a_bounded_number_of_frames, 0, COUNT_OF(repeats));
}
